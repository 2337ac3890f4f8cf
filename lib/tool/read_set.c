#include "tool/read_set.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "io/output.h"
#include "os/file.h"
#include "raw/reader.h"
#include "stream/reader.h"

void read_set_release(struct read_set *set)
{
	string_vec_release(&set->paths);
	vec_release(&set->pipes);
}

void read_set_add_path(struct read_set *set, const char *path)
{
	vec_push(&set->paths, xstrdup(path));
}

void read_set_add_pipe(struct read_set *set, int fd)
{
	vec_push(&set->pipes, (struct pollfd){ .fd = fd, .events = POLLIN });
}

static bool find_file(const char *path, int standard, struct stat *status)
{
	return !(is_standard_stream(path) ? fstat(standard, status) : stat(path, status)) &&
	       S_ISREG(status->st_mode);
}

static bool is_file(const char *path, const struct stat *wanted)
{
	struct stat status;

	return find_file(path, STDIN_FILENO, &status) && status.st_dev == wanted->st_dev &&
	       status.st_ino == wanted->st_ino;
}

static bool holds_file(const char *input, const struct stat *wanted)
{
	bool holds = is_file(input, wanted);

	for (int part = -1; !holds && !is_standard_stream(input); part++) {
		AUTO_FREE char *path = part < 0 ? xasprintf("%s/data", input)
						: xasprintf("%s/data.%d", input, part);

		if (access(path, F_OK))
			break;
		holds = is_file(path, wanted);
	}
	return holds;
}

/* A line of kallsyms starts with an address of 16 digits, and a letter between spaces. */
static bool is_kallsyms(const char *start)
{
	return strspn(start, "0123456789abcdef") == 16 && start[16] == ' ' &&
	       isalpha((uint8_t)start[17]) && start[18] == ' ';
}

static bool may_be_read(const char *path, bool has_earlier_stage)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	char text[32] = {};
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
	struct bytes start = bytes_of(text, MAX(size, 0));

	return starts_with(text, ELFMAG) ||
	       (has_earlier_stage && (raw_has_magic(start) || stream_has_magic(start) ||
				      is_zstd(start) || is_kallsyms(text)));
}

static struct error *keep_as_old(const char *output, struct report *report)
{
	AUTO_FREE char *path = realpath(output, NULL);

	if (!path)
		return error_errno("cannot keep %s", output);
	TRY(output_keep_old(path));
	/* A path such as /dev/stdout follows the file to its new name. */
	if (!access(output, F_OK))
		return error_usage("cannot write %s: it leads to %s.old", output, path);
	report_notice(report, "%s may be in use by this pipeline, so it is kept as %s.old", output,
		      path);
	return NULL;
}

struct error *read_set_protect(const struct read_set *set, const char *output,
			       struct report *report)
{
	struct stat written;

	if (!find_file(output, STDOUT_FILENO, &written))
		return NULL;
	vec_each(path, &set->paths)
		if (holds_file(*path, &written))
			return error_usage("cannot write %s: it is an input",
					   output ?: "standard output");
	if (is_standard_stream(output) || !may_be_read(output, set->pipes.count))
		return NULL;
	if (set->pipes.count)
		TEMP_FAILURE_RETRY(poll(set->pipes.items, set->pipes.count, -1));
	return keep_as_old(output, report);
}
