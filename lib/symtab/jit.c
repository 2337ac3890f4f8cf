#include "symtab/jit.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "os/procfs.h"
#include "symtab/jitdump.h"
#include "symtab/lines.h"

#define PERF_MAP_PREFIX "/tmp/perf-"

struct jit_file {
	struct jitdump *dump;	 /* NULL for a perf map */
	bool is_abandoned;	 /* nothing more is read from it */
	uint64_t position;	 /* of the next byte to read */
	struct buffer last_read; /* the bytes just before that position */
	struct buffer unread;	 /* the start of a line or record whose end has not been read */
	unsigned rewrites;
};

struct jit_file *jit_file_create(bool is_dump)
{
	struct jit_file *file = xcalloc(1, sizeof(*file));

	file->dump = is_dump ? jitdump_create() : NULL;
	return file;
}

void jit_file_destroy(struct jit_file *file)
{
	if (!file)
		return;
	buffer_release(&file->unread);
	buffer_release(&file->last_read);
	jitdump_destroy(file->dump);
	free(file);
}

static void parse_map(struct cursor *text, code_name_taker *take, void *context)
{
	uint64_t start, size;

	for (struct cursor line; next_line(text, &line);) {
		if (!take_hex(&line, &start) || !take_hex(&line, &size))
			continue;
		AUTO_FREE char *name =
			bytes_dup(cursor_bytes(&line, MIN(cursor_left(&line), CODE_NAME_MAX)));

		take(context,
		     &(struct code_name){ .start = start, .end = start + size, .name = name });
	}
}

void jit_file_parse(struct jit_file *file, struct bytes bytes, code_name_taker *take, void *context)
{
	if (file->is_abandoned)
		return;
	buffer_add_bytes(&file->unread, bytes);
	struct cursor in = cursor_of(buffer_bytes(&file->unread), false);

	if (file->dump)
		jitdump_parse(file->dump, &in, take, context);
	else
		parse_map(&in, take, context);
	buffer_drop(&file->unread, file->unread.size - cursor_left(&in));
	file->is_abandoned |= file->unread.size > 2 * MIB; /* no line is that long */
}

bool jit_file_read_block(struct jit_file *file, int fd, code_name_taker *take, void *context)
{
	enum { REMEMBERED = 256 };
	char bytes[64 * KIB];
	size_t known = file->last_read.size;
	ssize_t got = pread(fd, bytes, known, (off_t)(file->position - known));

	/* Java writes its map anew each time that it is asked for one. */
	if (!file->dump &&
	    !bytes_equal(bytes_of(bytes, MAX(got, 0)), buffer_bytes(&file->last_read))) {
		file->position = file->unread.size = file->last_read.size = 0;
		file->rewrites++;
	}
	got = file->is_abandoned ? 0 : pread(fd, bytes, sizeof(bytes), (off_t)file->position);
	if (got <= 0)
		return false;
	known = MIN(got, REMEMBERED);
	buffer_set(&file->last_read, bytes_of(bytes + got - known, known));
	file->position += got;
	jit_file_parse(file, bytes_of(bytes, got), take, context);
	return true;
}

bool jit_file_is_truncated(const struct jit_file *file)
{
	return !file->dump && file->unread.size;
}

bool jit_file_is_damaged(const struct jit_file *file, bool is_finished)
{
	return file->dump && (jitdump_is_damaged(file->dump) ||
			      (is_finished && jitdump_is_truncated(file->dump, file->unread.size)));
}

void jit_report_damage(struct report *report, const char *path)
{
	report_notice(report, "%s is damaged or truncated: only its whole records give names",
		      path);
}

unsigned jit_file_rewrites(const struct jit_file *file)
{
	return file->rewrites;
}

char *perf_map_path(pid_t pid)
{
	return xasprintf(PERF_MAP_PREFIX "%d.map", pid);
}

pid_t perf_map_pid(const char *path)
{
	return starts_with(path, PERF_MAP_PREFIX)
		       ? (pid_t)strtol(path + strlen(PERF_MAP_PREFIX), NULL, 10)
		       : 0;
}

bool is_jitdump_path(const char *path)
{
	return starts_with(basename(path), "jit-") && ends_with(path, ".dump");
}

bool is_injected_path(const char *path)
{
	return starts_with(basename(path), "jitted-") && ends_with(path, ".so");
}

bool is_anonymous_path(const char *path)
{
	return !strcmp(path, "//anon") || !strcmp(path, "[heap]") || starts_with(path, "[stack") ||
	       starts_with(path, "[anon:") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/anon_hugepage") || starts_with(path, "/SYSV");
}

bool may_hold_generated_code(const char *path, uint32_t flags)
{
	/* An ELF file in a memfd is loaded like any other, which is by private mappings. */
	return is_anonymous_path(path) || (starts_with(path, "/memfd:") && (flags & MAP_SHARED));
}

/* In seconds on the wall clock, rounded down. 0 if unknown. */
static time_t start_time(pid_t pid)
{
	uint64_t start = procfs_read_stat(pid).start_time;

	return start ? (time_t)(boot_time() / NS_PER_SECOND + start / NS_PER_SECOND) - 1 : 0;
}

/* Where .NET has been told to write its map, in place of /tmp. The result is in `environment`. */
static const char *dotnet_directory(pid_t pid, struct buffer *environment)
{
	static const char prefix[] = "DOTNET_PerfMapJitDumpPath=";
	AUTO_FREE char *path = xasprintf("/proc/%d/environ", pid);

	file_read(path, environment);
	for (struct cursor in = cursor_of(buffer_bytes(environment), false); cursor_left(&in);) {
		const char *variable = cursor_string(&in);

		if (starts_with(variable, prefix))
			return variable + strlen(prefix);
	}
	return NULL;
}

/* Opens the map of a living process, by the paths and the pid that it sees itself. */
static int open_living_map(pid_t pid, long own_pid)
{
	AUTO(buffer_release) struct buffer environment = {};
	AUTO_FREE char *own_path = perf_map_path((pid_t)own_pid);
	AUTO_FREE char *path = procfs_path_in_root(pid, own_path);
	int fd = file_open_regular(path);
	const char *directory = fd < 0 ? dotnet_directory(pid, &environment) : NULL;

	if (!directory)
		return fd;
	AUTO_FREE char *moved = xasprintf("/proc/%d/%s/%s/perf-%ld.map", pid,
					  *directory == '/' ? "root" : "cwd", directory, own_pid);

	return file_open_regular(moved);
}

static int open_unchecked(pid_t pid, const char *status, const char *dump_path)
{
	AUTO_FREE char *root = procfs_path_in_root(pid, "/");
	/* A zombie has an owner, but no root. */
	bool has_root = status && !access(root, X_OK);

	if (has_root && !dump_path)
		return open_living_map(pid, procfs_status_number(status, "NSpid", pid));
	AUTO_FREE char *path =
		dump_path ? xasprintf("%s%s", has_root ? root : "", dump_path) : perf_map_path(pid);

	return file_open_regular(path);
}

int jit_file_open(pid_t pid, bool may_live, uid_t owner, const char *dump_path)
{
	AUTO_FREE char *status = may_live ? file_read_text("/proc/%d/status", pid) : NULL;
	AUTO_CLOSE int fd = open_unchecked(pid, status, dump_path);
	struct stat file;

	if (fd < 0 || fstat(fd, &file))
		return -1;
	if (file.st_uid && file.st_uid != (status ? procfs_status_number(status, "Uid", 0) : owner))
		errno = EPERM;
	else if (status && file.st_mtime < start_time(pid))
		errno = ESTALE;
	else
		return take_descriptor(&fd);
	return -1;
}
