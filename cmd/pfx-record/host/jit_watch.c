#include "jit_watch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "os/procfs.h"
#include "symtab/jit.h"
#include "symtab/jit_record.h"
#include "wall_time.h"

/* How long after its last change a map is still polled between batches. */
#define ACTIVE_TIME (5 * NS_PER_SECOND)

/* Polling pauses while this much waits to be collected, which only widens the intervals. */
#define UNCOLLECTED_MAX (32 * MIB)

struct task_event {
	uint64_t time;
	enum { EVENT_MAPPING, EVENT_FORK, EVENT_END } kind;
	pid_t pid, parent;
	char *dump_path; /* if what was mapped is a jitdump */
};

struct watched_file {
	pid_t pid;
	char *dump_path; /* NULL for a perf map */
	int fd;		 /* -1 until the file exists */
	struct jit_file *reader;
	uint64_t since;		 /* no name that is still to be read is older */
	uint64_t changed_at;	 /* when it last gave a name without a time, or 0 */
	uint64_t snapshot_since; /* for a map that was written anew: `changed_at` of the old one */
	unsigned rewrites;	 /* how often that has been noticed */
	uint64_t not_before;	 /* on the wall clock: an older file is another process's */
	uint64_t active_until;	 /* it is polled until then */
	uint64_t ended_by;	 /* when its process was known to have ended, or UINT64_MAX */
};

struct jit_watch {
	clockid_t clock;
	const struct java_names *java;
	VEC(struct task_event) events; /* that have been noted, but not yet applied */
	VEC(struct watched_file) files;
	struct buffer records; /* that have not been collected */
	char *damaged_path;    /* of the first jitdump that was, or NULL */
};

struct jit_watch *jit_watch_create(clockid_t clock, const struct java_names *java)
{
	struct jit_watch *watch = xcalloc(1, sizeof(*watch));

	watch->clock = clock;
	watch->java = java;
	return watch;
}

static void release_file(struct watched_file *file)
{
	close_descriptor(&file->fd);
	jit_file_destroy(file->reader);
	free(file->dump_path);
}

void jit_watch_destroy(struct jit_watch *watch)
{
	if (!watch)
		return;
	vec_each(event, &watch->events)
		free(event->dump_path);
	vec_each(file, &watch->files)
		release_file(file);
	vec_release(&watch->events);
	vec_release(&watch->files);
	buffer_release(&watch->records);
	free(watch->damaged_path);
	free(watch);
}

void jit_watch_note_mapping(struct jit_watch *watch, pid_t pid, const char *path, uint32_t flags,
			    uint64_t time)
{
	bool is_dump = is_jitdump_path(path);

	if (is_dump || may_hold_generated_code(path, flags))
		vec_push(&watch->events,
			 (struct task_event){ .time = time,
					      .kind = EVENT_MAPPING,
					      .pid = pid,
					      .dump_path = is_dump ? xstrdup(path) : NULL });
}

void jit_watch_note_fork(struct jit_watch *watch, pid_t pid, pid_t parent, uint64_t time)
{
	vec_push(&watch->events,
		 (struct task_event){
			 .time = time, .kind = EVENT_FORK, .pid = pid, .parent = parent });
}

void jit_watch_note_end(struct jit_watch *watch, pid_t pid, uint64_t time)
{
	vec_push(&watch->events,
		 (struct task_event){ .time = time, .kind = EVENT_END, .pid = pid });
}

/* The file of the program that had this pid at that time, or NULL. */
static const struct watched_file *find_file(const struct jit_watch *watch, pid_t pid, bool is_dump,
					    uint64_t time)
{
	vec_each(file, &watch->files)
		if (file->pid == pid && !!file->dump_path == is_dump && time < file->ended_by)
			return file;
	return NULL;
}

static void start_watching(struct jit_watch *watch, struct task_event *event, uint64_t active_until)
{
	bool is_dump = event->dump_path;

	if (find_file(watch, event->pid, is_dump, event->time))
		return;
	uint64_t wall_time = wall_time_of(watch->clock, event->time);

	vec_push(&watch->files,
		 (struct watched_file){ .pid = event->pid,
					.dump_path = TAKE(event->dump_path),
					.fd = -1,
					.reader = jit_file_create(is_dump),
					.since = MAX(event->time, 1),
					.not_before = event->time ? wall_time - JIT_FILE_LEAD : 0,
					.active_until = active_until,
					.ended_by = UINT64_MAX });
}

static void apply_event(struct jit_watch *watch, struct task_event *event)
{
	if (event->kind == EVENT_MAPPING) {
		start_watching(watch, event, 0);
	} else if (event->kind == EVENT_FORK) {
		/* A child can generate code in inherited memory, without mapping any of its own. */
		const struct watched_file *parent =
			find_file(watch, event->parent, false, event->time);

		if (parent)
			start_watching(watch, event, parent->active_until);
	} else {
		vec_each(file, &watch->files)
			if (file->pid == event->pid)
				file->ended_by = MIN(file->ended_by, event->time);
	}
	free(event->dump_path);
}

static int earliest_first(const void *a, const void *b)
{
	return COMPARE(((const struct task_event *)a)->time, ((const struct task_event *)b)->time);
}

/* A later event waits, since one that came before it may be in the next batch. */
static void apply_events(struct jit_watch *watch, uint64_t until)
{
	size_t kept = 0;

	vec_sort(&watch->events, earliest_first);
	vec_each(event, &watch->events) {
		if (event->time <= until)
			apply_event(watch, event);
		else
			watch->events.items[kept++] = *event;
	}
	watch->events.count = kept;
}

/* One read of one file. */
struct reading {
	struct jit_watch *watch;
	struct watched_file *file;
	int64_t from_monotonic; /* a jitdump's time plus this is on the recording's clock */
	uint64_t block_read_at; /* 0 until the current block gives a name without a time */
};

/*
 * The earliest time for a name that has none. A map that is written anew, as Java's is, says
 * nothing of when its code changed since the version before.
 */
static uint64_t earliest_time(struct watched_file *file)
{
	if (file->rewrites != jit_file_rewrites(file->reader))
		file->snapshot_since = file->changed_at;
	file->rewrites = jit_file_rewrites(file->reader);
	return file->snapshot_since ?: file->since;
}

static void add_name(void *context, const struct code_name *name)
{
	struct reading *reading = context;
	uint64_t since = earliest_time(reading->file);
	struct code_name dated = *name;

	if (!name->time && !reading->block_read_at)
		reading->block_read_at = MAX(clock_now(reading->watch->clock), since + 1);
	dated.time = name->time ? name->time + reading->from_monotonic : since;
	dated.known_by = name->time ? 0 : reading->block_read_at;
	jit_record_add_name(&reading->watch->records, reading->file->pid, &dated);
}

static bool open_file(struct watched_file *file)
{
	struct stat status;

	if (file->fd < 0)
		file->fd = jit_file_open(file->pid, true, geteuid(), file->dump_path);
	return file->fd >= 0 && !fstat(file->fd, &status) &&
	       timespec_ns(status.st_mtim) >= file->not_before;
}

/* Turns to the perf map that has taken the place of a removed one. False if there is none. */
static bool open_successor(struct watched_file *file)
{
	struct stat status;

	if (file->dump_path || file->fd < 0 || fstat(file->fd, &status) || status.st_nlink)
		return false;
	AUTO_CLOSE int fd = jit_file_open(file->pid, true, geteuid(), NULL);

	if (fd < 0 || fstat(fd, &status) || !status.st_nlink)
		return false;
	close(file->fd);
	file->fd = take_descriptor(&fd);
	jit_file_destroy(file->reader);
	file->reader = jit_file_create(false);
	file->rewrites = file->snapshot_since = 0;
	return true;
}

static void read_file(struct jit_watch *watch, struct watched_file *file)
{
	uint64_t now = clock_now(watch->clock);
	struct reading reading = { .watch = watch, .file = file };

	if (!file->dump_path && java_names_has_process(watch->java, file->pid))
		return;
	if (watch->clock != CLOCK_MONOTONIC)
		reading.from_monotonic = (int64_t)(now - monotonic_now());
	for (bool has_more = open_file(file); has_more; reading.block_read_at = 0) {
		has_more = jit_file_read_block(file->reader, file->fd, add_name, &reading) ||
			   open_successor(file);
		if (!reading.block_read_at)
			continue;
		jit_record_add_read(&watch->records, file->pid, reading.block_read_at);
		file->changed_at = reading.block_read_at;
		file->active_until = now + ACTIVE_TIME;
	}
	if (!watch->damaged_path && jit_file_is_damaged(file->reader, file->ended_by != UINT64_MAX))
		watch->damaged_path = xstrdup(file->dump_path);
	/* A line that is half written was begun after the previous read, and keeps that time. */
	if (!jit_file_is_truncated(file->reader))
		file->since = now;
}

bool jit_watch_poll(struct jit_watch *watch)
{
	bool is_active = false;

	vec_each(file, &watch->files) {
		if (file->active_until <= clock_now(watch->clock) ||
		    watch->records.size > UNCOLLECTED_MAX)
			continue;
		read_file(watch, file);
		is_active = true;
	}
	return is_active;
}

void jit_watch_collect(struct jit_watch *watch, uint64_t noted_until, struct buffer *out)
{
	size_t kept = 0;

	apply_events(watch, noted_until);
	vec_each(file, &watch->files) {
		/* The record of its exit may have been lost. */
		if (file->ended_by == UINT64_MAX && procfs_task_is_gone(file->pid))
			file->ended_by = clock_now(watch->clock);
		read_file(watch, file);
		if (file->ended_by <= noted_until)
			release_file(file);
		else
			watch->files.items[kept++] = *file;
	}
	watch->files.count = kept;
	buffer_add_bytes(out, buffer_bytes(&watch->records));
	buffer_release(&watch->records);
}

void jit_watch_report(const struct jit_watch *watch, struct report *report)
{
	if (watch->damaged_path)
		jit_report_damage(report, watch->damaged_path);
}
