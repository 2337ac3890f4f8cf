#include "tool/read_set.h"

#include <elf.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/output.h"
#include "os/file.h"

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

/* Whether a file starts as the usual results of pfx-fmt do. `text` holds its first bytes. */
static bool is_result(char *text, size_t size)
{
	static const char *const first_lines[] = {
		"  *",						  /* text */
		"*[0-9].[0-9][0-9][0-9]*: *",			  /* text with call chains */
		"# @(========|* samples*)",			  /* a header, or a report */
		"[a-z]*([a-z_.])[,\t][a-z]*([a-z0-9_.,\t])?(\r)", /* a table */
		"*;@(* +([0-9])|*;*;*)",			  /* folded stacks */
		"@({\"|<[?]xml)*",				  /* JSON, or SVG */
	};

	/* gzip(1) stores the operating system in its header, and pfx-fmt stores "unknown". */
	if (size >= 10 && starts_with(text, "\037\213"))
		return !memcmp(text + 3, "\0\0\0\0", 5) && text[9] == '\377';
	text[strcspn(text, "\n")] = '\0';
	for (size_t i = 0; i < COUNT_OF(first_lines); i++)
		if (!fnmatch(first_lines[i], text, FNM_EXTMATCH))
			return true;
	return false;
}

static bool may_be_read(const char *path, bool has_unknown_inputs)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	char text[256] = {};
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	return size > 0 &&
	       (starts_with(text, ELFMAG) || (has_unknown_inputs && !is_result(text, size)));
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

struct error *read_set_refuse(const struct read_set *set, const char *output)
{
	struct stat written;

	if (!find_file(output, STDOUT_FILENO, &written))
		return NULL;
	vec_each(path, &set->paths)
		if (holds_file(*path, &written))
			return error_usage("cannot write %s: it is an input",
					   output ?: "standard output");
	return NULL;
}

struct error *read_set_protect(const struct read_set *set, const char *output,
			       struct report *report)
{
	TRY(read_set_refuse(set, output));
	if (is_standard_stream(output) ||
	    !may_be_read(output, set->pipes.count || set->is_incomplete))
		return NULL;
	if (set->pipes.count)
		TEMP_FAILURE_RETRY(poll(set->pipes.items, set->pipes.count, -1));
	return keep_as_old(output, report);
}
