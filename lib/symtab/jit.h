/*
 * The files in which a JIT compiler names its code: a perf map, /tmp/perf-PID.map, and a jitdump.
 * They are read as they grow.
 */
#pragma once

#include <sys/types.h>

#include "base/report.h"
#include "symtab/code_names.h"

/*
 * A file that was last written more than this long before a process had memory for generated code
 * was left by an earlier process with the same pid.
 */
#define JIT_FILE_LEAD (2 * NS_PER_SECOND)

/* The state of reading one such file. */
struct jit_file;

struct jit_file *jit_file_create(bool is_dump);
void jit_file_destroy(struct jit_file *file);

/*
 * Takes the next bytes of the file, and gives its names in their order. Their times are on
 * CLOCK_MONOTONIC, or are 0 if the file has no times.
 */
void jit_file_parse(struct jit_file *file, struct bytes bytes, code_name_taker *take,
		    void *context);
/* Reads and parses the next block of the file. Returns false if there is no more for now. */
bool jit_file_read_block(struct jit_file *file, int fd, code_name_taker *take, void *context);

/* Whether what has been read so far of a perf map ends in the middle of a line. */
bool jit_file_is_truncated(const struct jit_file *file);
/*
 * Whether a jitdump is damaged, and the notice that says so. `is_finished` means that it was read
 * to its end after its writer had gone, so that half a record is damage too.
 */
bool jit_file_is_damaged(const struct jit_file *file, bool is_finished);
void jit_report_damage(struct report *report, const char *path);
/* How often a perf map has been found written anew, and has been read again from its start. */
unsigned jit_file_rewrites(const struct jit_file *file);

/* The path of a process's perf map, for the caller to free, and the reverse, which may give 0. */
char *perf_map_path(pid_t pid);
pid_t perf_map_pid(const char *path);

/* Whether a mapped file is a jitdump, going by its name. */
bool is_jitdump_path(const char *path);
/* Likewise whether `perf inject --jit` made it from a jitdump, after the recording had ended. */
bool is_injected_path(const char *path);
/* Whether a mapping with this name is memory without a file. */
bool is_anonymous_path(const char *path);
/*
 * Whether it is that, or a memfd with these flags of mmap(2) that a runtime can map twice: once to
 * write its code, and once to run it.
 */
bool may_hold_generated_code(const char *path, uint32_t flags);

/*
 * Opens a process's perf map or, given the path under which it mapped one, its jitdump. A living
 * process's own /tmp and pid are used, in case it is in a container. `owner` stands in for the
 * owner of a process that is gone. On failure it returns -1 and sets errno: to EPERM for a file
 * that belongs neither to root nor to the process's owner, and to ESTALE for one that is older than
 * the process.
 */
int jit_file_open(pid_t pid, bool may_live, uid_t owner, const char *dump_path);
