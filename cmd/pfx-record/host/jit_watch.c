#include "jit_watch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "raw/writer.h"

static void release_process(struct watched_process *process)
{
	close_descriptor(&process->fd);
	jit_file_release(&process->file);
	free(process->dump_path);
}

void jit_watch_release(struct jit_watch *watch)
{
	vec_each(process, &watch->processes)
		release_process(process);
	vec_release(&watch->processes);
}

void jit_watch_note_mapping(struct jit_watch *watch, pid_t pid, const char *path, uint64_t time)
{
	bool is_dump = is_jitdump_path(path);

	if (!is_dump && !is_anonymous_path(path))
		return;
	vec_each(process, &watch->processes) {
		if (process->pid == pid && !process->has_ended &&
		    process->file.is_dump == is_dump) {
			process->last_mapped = MAX(process->last_mapped, time);
			return;
		}
	}
	uint64_t age = clock_now(watch->clock) - time;

	*vec_add(&watch->processes) = (struct watched_process){
		.pid = pid,
		.dump_path = is_dump ? xstrdup(path) : NULL,
		.fd = -1,
		.file.is_dump = is_dump,
		.last_mapped = time,
		.since = MAX(time, 1),
		.not_before = time ? clock_now(CLOCK_REALTIME) - age - 2 * NS_PER_SECOND : 0,
	};
}

void jit_watch_note_end(struct jit_watch *watch, pid_t pid, uint64_t time)
{
	vec_each(process, &watch->processes)
		process->has_ended |= process->pid == pid && process->last_mapped <= time;
}

struct reading {
	const struct watched_process *process;
	int64_t from_monotonic;
	struct buffer *out;
};

static void add_name(void *context, const struct code_name *name)
{
	const struct reading *reading = context;
	struct buffer *out = reading->out;
	size_t start = raw_begin_extra(out, EXTRA_JIT_NAME);

	buffer_add_u64(out,
		       name->time ? name->time + reading->from_monotonic : reading->process->since);
	buffer_add_u64(out, name->start);
	buffer_add_u64(out, name->end - name->start);
	buffer_add_u32(out, reading->process->pid);
	raw_add_name(out, start, name->name);
	raw_end(out, start);
}

static void read_process(struct jit_watch *watch, struct watched_process *process,
			 struct buffer *out)
{
	uint64_t now = clock_now(watch->clock);
	struct reading reading = {
		process, watch->clock == CLOCK_MONOTONIC ? 0 : (int64_t)(now - monotonic_now()), out
	};
	struct stat status;

	if (process->fd < 0)
		process->fd = jit_file_open(process->pid, true, geteuid(), process->dump_path);
	if (process->fd >= 0 && !fstat(process->fd, &status) &&
	    timespec_ns(status.st_mtim) >= process->not_before)
		jit_file_read(&process->file, process->fd, add_name, &reading);
	/* A line that is half written was begun after the last look, and keeps that time. */
	if (!process->file.unread.size)
		process->since = now;
}

void jit_watch_poll(struct jit_watch *watch, struct buffer *out)
{
	size_t kept = 0;

	vec_each(process, &watch->processes) {
		read_process(watch, process, out);
		if (process->has_ended)
			release_process(process);
		else
			watch->processes.items[kept++] = *process;
	}
	watch->processes.count = kept;
}
