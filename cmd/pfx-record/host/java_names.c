#include "java_names.h"

#include <sys/stat.h>
#include <unistd.h>

#include "../runtimes/jvm.h"
#include "machine/runtime.h"
#include "symtab/jit.h"
#include "symtab/jit_record.h"
#include "wall_time.h"

/* The pause between two rounds is this many times as long as a round, within the limits. */
enum { PAUSE_FACTOR = 30 };
#define PAUSE_MIN (100 * NS_PER_MS)
#define PAUSE_MAX (5 * NS_PER_SECOND)
#define HELD_MAX (BACKLOG_MAX / 4)

struct java_process {
	struct jvm jvm;
	uint64_t started_at;	 /* 0 if it is older than the recording */
	uint64_t ended_by;	 /* when it was seen to have ended, or 0 */
	uint64_t not_before;	 /* on the wall clock: an older map is another process's */
	int map;		 /* kept open, since a container's /tmp ends with it; or -1 */
	struct code_names names; /* in the last map */

	bool has_samples;      /* in the batches that are held */
	uint64_t read_at;      /* when the last map was read, until a record has said so; or 0 */
	uint64_t retry_at;     /* if the last request failed, it is left alone until then; or 0 */
	struct error *failure; /* of the first request, if none has succeeded */
};

struct java_names {
	const struct recording *recording;
	VEC(struct java_process) processes;
	struct error *failure; /* of the first process that has ended without giving names */

	VEC(struct batch *) held; /* oldest first */
	size_t held_size;
	uint64_t watermark;  /* of the batches that have been passed on */
	uint64_t next_round; /* on CLOCK_MONOTONIC, like `retry_at` */
};

struct java_names *java_names_create(const struct recording *recording)
{
	if (!recording->settings->jit)
		return NULL;
	struct java_names *java = xcalloc(1, sizeof(*java));

	java->recording = recording;
	return java;
}

static void release_process(struct java_names *java, struct java_process *process)
{
	java->failure = error_first(java->failure, process->failure);
	close_descriptor(&process->map);
	code_names_release(&process->names);
}

void java_names_destroy(struct java_names *java)
{
	if (!java)
		return;
	vec_each(process, &java->processes)
		release_process(java, process);
	error_destroy(java->failure);
	vec_release(&java->processes);
	vec_release(&java->held);
	free(java);
}

static struct java_process *find_process(const struct java_names *java, pid_t pid)
{
	vec_each(process, &java->processes)
		if (process->jvm.pid == pid)
			return process;
	return NULL;
}

bool java_names_has_process(const struct java_names *java, pid_t pid)
{
	return java && find_process(java, pid);
}

void java_names_note_mapping(struct java_names *java, pid_t pid, const char *path, uint64_t time)
{
	/* The launcher does not count: it may yet exec itself. */
	if (!java || runtime_of_file(path) != RUNTIME_JAVA || !starts_with(basename(path), "lib") ||
	    find_process(java, pid))
		return;
	uint64_t wall_time = wall_time_of(java->recording->settings->clock, time);

	vec_push(&java->processes, (struct java_process){ .jvm.pid = pid,
							  .started_at = time,
							  .not_before = wall_time - NS_PER_SECOND,
							  .map = -1 });
}

static void note_samples(struct java_names *java, struct bytes records)
{
	uint64_t now = monotonic_now();

	for (struct raw_record record; raw_take_record(&records, &record);) {
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		const struct event *event = recording_event(
			java->recording, recording_writer_of(java->recording, &record));
		struct raw_sample raw;
		struct java_process *process = raw_parse_sample(event, &record, NULL, &raw)
						       ? find_process(java, raw.pid)
						       : NULL;

		/* The samples of an answer must not call for another request. */
		if (process && raw.tid != process->jvm.listener && now >= process->retry_at)
			process->has_samples = true;
	}
}

void java_names_hold(struct java_names *java, struct batch *batch)
{
	if (java->processes.count)
		note_samples(java, buffer_bytes(&batch->records));
	/* A JVM that did not answer may still have written its map as it ended. */
	vec_each(process, &java->processes)
		if (process->retry_at && jvm_has_ended(&process->jvm))
			process->has_samples = true;
	/* In an earlier batch, this record would make the end of a round release too much. */
	vec_each(process, &java->processes) {
		if (!process->read_at || process->read_at > batch->drained_from)
			continue;
		jit_record_add_read(&batch->records, process->jvm.pid, process->read_at);
		process->read_at = 0;
	}
	if (batch->is_snapshot)
		java->next_round = 0;
	vec_push(&java->held, batch);
	java->held_size += batch->records.size;
}

/* One read of one map. */
struct reading {
	const struct java_process *process;
	uint64_t since;
	struct code_names names;
	struct buffer *out;
};

static void add_name(void *context, const struct code_name *name)
{
	struct reading *reading = context;
	const struct java_process *process = reading->process;
	const struct code_name *old = code_names_find(&process->names, name->start, 0, NULL);
	struct code_name dated = *name;

	code_names_add(&reading->names, name);
	if (old && old->start == name->start && old->end == name->end &&
	    !strcmp(old->name, name->name))
		return;
	dated.time = reading->since;
	dated.known_by = process->read_at;
	jit_record_add_name(reading->out, process->jvm.pid, &dated);
}

static bool open_map(struct java_process *process)
{
	int fd = jit_file_open(process->jvm.pid, true, geteuid(), NULL);
	struct stat status;

	if (fd >= 0 && (process->map < 0 || !jvm_has_ended(&process->jvm))) {
		close_descriptor(&process->map);
		process->map = take_descriptor(&fd);
	}
	close_descriptor(&fd);
	return process->map >= 0 && !fstat(process->map, &status) &&
	       timespec_ns(status.st_mtim) >= process->not_before;
}

static void read_map(struct java_names *java, struct java_process *process)
{
	struct jit_file *file = jit_file_create(false);
	struct reading reading = { .process = process,
				   .since = MAX(MAX(java->watermark, process->started_at), 1),
				   .out = &java->held.items[0]->before };

	process->read_at = clock_now(java->recording->settings->clock);
	while (jit_file_read_block(file, process->map, add_name, &reading))
		continue;
	jit_file_destroy(file);
	code_names_release(&process->names);
	process->names = reading.names;
}

static void ask(struct java_names *java, struct java_process *process)
{
	uint64_t start = monotonic_now();
	struct error *error = jvm_write_perf_map(&process->jvm);

	bool has_ended = jvm_has_ended(&process->jvm);

	process->has_samples = false;
	process->retry_at = 0;
	/* One that --jit has started writes its map as it ends. */
	if ((!error || has_ended) && open_map(process))
		read_map(java, process);
	else if (!has_ended)
		process->retry_at =
			monotonic_now() + MAX(PAUSE_MIN, PAUSE_FACTOR * (monotonic_now() - start));
	if (!code_names_are_empty(&process->names))
		error_destroy(TAKE(process->failure));
	else if (!process->failure)
		process->failure =
			error_new("Java in process %d gave no names: %s", process->jvm.pid,
				  has_ended ? "it ended before it could be asked"
				  : error   ? error->message
					    : "it wrote no perf map that can be trusted");
	error_destroy(error);
}

static void ask_all(struct java_names *java)
{
	uint64_t start = monotonic_now();

	vec_each(process, &java->processes)
		if (process->has_samples)
			ask(java, process);
	uint64_t now = monotonic_now();

	java->next_round = now + MIN(MAX(PAUSE_MIN, PAUSE_FACTOR * (now - start)), PAUSE_MAX);
}

/* A process is kept until all of its samples have been seen, which may be some batches later. */
static void forget_ended(struct java_names *java)
{
	size_t kept = 0;

	vec_each(process, &java->processes) {
		if (!process->ended_by && jvm_has_ended(&process->jvm))
			process->ended_by = clock_now(java->recording->settings->clock);
		if (process->ended_by && process->ended_by < java->watermark)
			release_process(java, process);
		else
			java->processes.items[kept++] = *process;
	}
	java->processes.count = kept;
}

static bool awaits_names(const struct java_names *java)
{
	vec_each(process, &java->processes)
		if (process->has_samples)
			return true;
	return false;
}

struct batch *java_names_next(struct java_names *java, bool is_final)
{
	if (!java->held.count)
		return NULL;
	if (awaits_names(java)) {
		if (!is_final && monotonic_now() < java->next_round && java->held_size < HELD_MAX)
			return NULL;
		ask_all(java);
	}
	struct batch *batch = java->held.items[0];

	memmove(java->held.items, java->held.items + 1, --java->held.count * sizeof(void *));
	java->held_size -= batch->records.size;
	java->watermark = MAX(java->watermark, batch->watermark);
	if (!java->held.count)
		forget_ended(java);
	return batch;
}

void java_names_report(const struct java_names *java, struct report *report)
{
	if (!java)
		return;
	const struct error *failure = java->failure;

	vec_each(process, &java->processes)
		failure = failure ?: process->failure;
	if (failure)
		report_notice(report, "%s", failure->message);
}
