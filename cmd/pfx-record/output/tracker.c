#include "tracker.h"

#include "../kernel/author.h"
#include "base/sort.h"
#include "carry_over.h"
#include "decode/sideband.h"
#include "machine/id_table.h"
#include "machine/locate.h"
#include "os/procfs.h"
#include "raw/writer.h"
#include "symtab/binary_cache.h"
#include "symtab/jit.h"

#define SWEEP_INTERVAL NS_PER_SECOND

/* How long after the record of its exit a task may still be sampled. */
#define EXIT_TIME (100 * NS_PER_MS)

enum { HOST = 1, KERNEL_PID = -1, PAGE_BITS = 12, CATALOG_LIMIT = 1 << 14 };

struct step {
	uint64_t time;
	enum {
		STEP_RECORD,	  /* a sideband record */
		STEP_HIT,	  /* a sample has this address */
		STEP_HIT_ALL,	  /* a sample has a stack dump, which may lead anywhere */
		STEP_UNSEEN_EXIT, /* a task is gone, and there may be no record of that */
	} kind;
	int32_t pid, tid;
	uint64_t address;
	struct buffer record;
};

struct tracker {
	const struct recording *recording;
	struct binary_keeper *keeper;
	VEC(struct event) events; /* by selector, as the file declares them */
	bool carries_over;	  /* there may be more than one file */

	VEC(struct step) steps; /* that are not yet due */
	struct machine machine;
	struct buffer lasting; /* the records of the kernel and the vDSO, for every file */
	uint64_t swept_at;
	struct exit_count {
		uint64_t time, exits;
	} recent, settled; /* the latter is at least EXIT_TIME old */

	/*
	 * Most addresses are in a page that was looked up before. It means the same until the
	 * process maps another file, so the time of that is a part of its key.
	 */
	uint64_t changed_at[1 << 10]; /* by the low bits of a pid */
	uint64_t known_pages[1 << 12];

	/* Of the current file. */
	ID_TABLE(bool) is_hit; /* by module */
	struct strings rows;   /* of its table of build ids */
	struct buffer table;
	uint64_t first_sample, last_sample;
};

struct tracker *tracker_create(const struct recording *recording, struct binary_keeper *keeper)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->recording = recording;
	tracker->keeper = keeper;
	tracker->carries_over = settings_switch_output(recording->settings);
	vec_each(selector, &recording->selectors->list)
		vec_push(&tracker->events, selector_declared_event(selector));
	machine_init(&tracker->machine);
	tracker->machine.catalog.limit = CATALOG_LIMIT;
	return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	vec_each(step, &tracker->steps)
		buffer_release(&step->record);
	vec_release(&tracker->steps);
	vec_release(&tracker->events);
	machine_release(&tracker->machine);
	buffer_release(&tracker->lasting);
	id_table_release(&tracker->is_hit);
	strings_release(&tracker->rows);
	buffer_release(&tracker->table);
	free(tracker);
}

static uint64_t known_or_zero(uint64_t time)
{
	return time == NO_TIME ? 0 : time;
}

/* The result points into the record. Its `data` is not valid. */
static struct sideband sideband_of(const struct recording *recording,
				   const struct raw_record *record)
{
	const struct instance *writer = record->type == RAW_EXTRA
						? recording->instances.items
						: recording_writer_of(recording, record);
	AUTO(buffer_release) struct buffer scratch = {};
	struct raw_origin origin;
	struct sideband sideband;

	parse_sideband(recording_event(recording, writer), record, &scratch, &sideband, &origin);
	sideband.mapping.listed_name = "";
	sideband.time = known_or_zero(sideband.time);
	return sideband;
}

uint64_t record_time(const struct recording *recording, const struct raw_record *record)
{
	if (record->type >= RAW_ATTR)
		return sideband_kind_of(record) ? sideband_of(recording, record).time : 0;
	const struct event *event =
		recording_event(recording, recording_writer_of(recording, record));

	if (record->type != PERF_RECORD_SAMPLE)
		return known_or_zero(raw_parse_trailer(event, record).time);
	return raw_sample_time_at(event) ? load_u64(record->whole.data + raw_sample_time_at(event))
					 : 0;
}

static uint64_t *change_time(struct tracker *tracker, int32_t pid)
{
	return &tracker->changed_at[(uint32_t)pid % COUNT_OF(tracker->changed_at)];
}

static bool is_followed(const struct tracker *tracker, enum sideband_kind kind)
{
	switch (kind) {
	case SIDEBAND_MAP:
	case SIDEBAND_COMM:
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		return true;
	case SIDEBAND_CGROUP:
	case SIDEBAND_KERNEL_CODE:
	case SIDEBAND_JIT_NAME:
	case SIDEBAND_JIT_READ:
	case SIDEBAND_OVERFLOW:
		return tracker->carries_over;
	default:
		return false;
	}
}

static bool is_lasting(const struct raw_record *record)
{
	struct cursor body;
	enum extra_kind kind = raw_extra_kind(record, &body);

	return kind == EXTRA_VDSO || kind == EXTRA_VDSO32 || kind == EXTRA_KERNEL_SYMBOL ||
	       (record->type == PERF_RECORD_MMAP2 &&
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
}

static void note_other(struct tracker *tracker, const struct raw_record *record)
{
	if (tracker->carries_over && is_lasting(record))
		buffer_add_bytes(&tracker->lasting, record->whole);
	if (!is_followed(tracker, sideband_kind_of(record)))
		return;
	struct sideband sideband = sideband_of(tracker->recording, record);
	struct step step = { .time = sideband.time, .kind = STEP_RECORD };
	uint64_t *changed_at = change_time(tracker, sideband.pid);

	buffer_add_bytes(&step.record, record->whole);
	vec_push(&tracker->steps, step);
	if (sideband.kind == SIDEBAND_MAP ? !is_anonymous_path(sideband.name)
					  : is_birth(record) && sideband.pid == sideband.tid)
		*changed_at = MAX(*changed_at + 1, sideband.time);
}

/* `hit` describes the sample, and has the kind of step to make. */
static inline void note_address(struct tracker *tracker, const struct step *hit, uint64_t address)
{
	if (address >= PERF_CONTEXT_MAX)
		return;
	int32_t pid = address >> 63 ? KERNEL_PID : hit->pid;
	uint64_t changed_at = pid == KERNEL_PID ? 0 : *change_time(tracker, pid);
	uint64_t key = hash_pair(address >> PAGE_BITS, changed_at << 22 ^ (uint32_t)pid);
	uint64_t *known = &tracker->known_pages[key % COUNT_OF(tracker->known_pages)];

	if (LIKELY(!hit->time || hit->time >= changed_at)) {
		if (LIKELY(*known == key))
			return;
		*known = key;
	}
	vec_push(&tracker->steps, (struct step){ .time = hit->time ?: changed_at,
						 .kind = hit->kind,
						 .pid = pid,
						 .address = address });
}

static void note_sample(struct tracker *tracker, const struct raw_record *record)
{
	const struct event *event =
		&tracker->events.items[recording_writer_of(tracker->recording, record)->selector];
	struct raw_sample raw;

	if (!raw_parse_sample(event, record, NULL, &raw))
		return;
	struct step hit = { .time = known_or_zero(raw.sample.time),
			    .kind = STEP_HIT,
			    .pid = raw.pid };

	if (hit.time) {
		tracker->first_sample = MIN(tracker->first_sample ?: hit.time, hit.time);
		tracker->last_sample = MAX(tracker->last_sample, hit.time);
	}
	note_address(tracker, &hit, raw.ip);
	for (size_t at = 0; at < raw.chain.size; at += sizeof(uint64_t))
		note_address(tracker, &hit, load_u64(raw.chain.data + at));
	for (size_t i = 0; i < sample_branch_count(&raw.sample); i++) {
		note_address(tracker, &hit, sample_branch(&raw.sample, i).from);
		note_address(tracker, &hit, sample_branch(&raw.sample, i).to);
	}
	if (sample_bytes(&raw.sample, PART_STACK).size) {
		hit.kind = STEP_HIT_ALL;
		note_address(tracker, &hit, 0); /* No code is in that page. */
	}
}

void tracker_note(struct tracker *tracker, struct bytes records)
{
	struct raw_record record;

	for (struct bytes left = records; raw_take_record(&left, &record);)
		if (record.type != PERF_RECORD_SAMPLE)
			note_other(tracker, &record);
	for (struct bytes left = records; raw_take_record(&left, &record);)
		if (record.type == PERF_RECORD_SAMPLE)
			note_sample(tracker, &record);
}

static struct build_id cache_key_of(const struct module *module)
{
	return binary_cache_key(&module->identity.build_id, module->identity.generation >> 32);
}

static void hit_mapping(struct tracker *tracker, int32_t pid, const struct mapping *mapping)
{
	const struct module *module = mapping->module;
	bool *is_hit = id_table_slot(&tracker->is_hit, &tracker->machine.catalog, module->id);
	AUTO(buffer_release) struct buffer row = {};

	if (*is_hit)
		return;
	*is_hit = true;
	if (module->identity.build_id.size) {
		raw_add_build_id(&row, &module->identity.build_id, module->name,
				 module_is_kernel(module));
		if (strings_find(&tracker->rows, buffer_bytes(&row)))
			return;
		strings_add(&tracker->rows, buffer_bytes(&row));
	}
	struct build_id key = cache_key_of(module);

	if (tracker->keeper && module->kind == MODULE_FILE && key.size)
		binary_keeper_keep(tracker->keeper, &key, pid, mapping);
}

static void take_hit(struct tracker *tracker, const struct step *step)
{
	struct machine *machine = &tracker->machine;
	const struct process *process = step->pid == KERNEL_PID
						? machine_kernel(machine, HOST)
						: machine_find_process(machine, HOST, step->pid);
	const struct mapping *mapping = process ? process_mapping(process, step->address) : NULL;

	if (mapping)
		hit_mapping(tracker, step->pid, mapping);
	if (!process || step->kind != STEP_HIT_ALL)
		return;
	for (mapping = NULL; (mapping = space_next(&process->space, mapping));)
		if (mapping->is_code)
			hit_mapping(tracker, step->pid, mapping);
}

static void take_step(struct tracker *tracker, struct step *step)
{
	struct sideband sideband = { .kind = SIDEBAND_EXIT, .pid = step->pid, .tid = step->tid };
	struct raw_record record;

	if (step->kind == STEP_HIT || step->kind == STEP_HIT_ALL) {
		take_hit(tracker, step);
		return;
	}
	if (step->kind == STEP_RECORD) {
		raw_record_init(&record, buffer_bytes(&step->record), false);
		sideband = sideband_of(tracker->recording, &record);
	}
	machine_apply(&tracker->machine, HOST, &sideband);
	buffer_release(&step->record);
	if (catalog_is_full(&tracker->machine.catalog))
		machine_reset(&tracker->machine);
}

/* The record of an exit may be lost, and there is none for a child that is not followed. */
static void find_unseen_exits(struct tracker *tracker)
{
	uint64_t now = clock_now(tracker->recording->settings->clock);

	for (struct map_entry *entry = NULL; (entry = map_next(&tracker->machine.tasks, entry));) {
		const struct task *task = entry->pointer;

		if (!task->exit_number && procfs_task_is_gone(task->tid))
			vec_push(&tracker->steps, (struct step){ .time = now,
								 .kind = STEP_UNSEEN_EXIT,
								 .pid = task->process->pid,
								 .tid = task->tid });
	}
}

static void let_go_of_unmapped_binaries(struct tracker *tracker, uint64_t time)
{
	const struct map *processes = &tracker->machine.processes;

	for (struct map_entry *entry = NULL; (entry = map_next(processes, entry));) {
		const struct process *process = entry->pointer;

		for (const struct mapping *mapping = NULL;
		     process->running_tasks && (mapping = space_next(&process->space, mapping));) {
			struct build_id key = cache_key_of(mapping->module);

			if (mapping->is_code)
				binary_keeper_renew(tracker->keeper, &key, time);
		}
	}
	binary_keeper_expire(tracker->keeper, time);
}

void tracker_advance(struct tracker *tracker, uint64_t time)
{
	size_t kept = 0;

	vec_sort_by_key(&tracker->steps);
	vec_each(step, &tracker->steps) {
		if (step->time <= time)
			take_step(tracker, step);
		else
			tracker->steps.items[kept++] = *step;
	}
	tracker->steps.count = kept;
	if (time >= tracker->recent.time + EXIT_TIME) {
		tracker->settled = tracker->recent;
		tracker->recent =
			(struct exit_count){ .time = time, .exits = tracker->machine.exits };
	}
	tracker->swept_at = tracker->swept_at ?: time;
	if (time == UINT64_MAX || time < tracker->swept_at + SWEEP_INTERVAL)
		return;
	tracker->swept_at = time;
	find_unseen_exits(tracker);
	if (tracker->keeper)
		let_go_of_unmapped_binaries(tracker, time);
}

struct file_summary tracker_summary(struct tracker *tracker)
{
	tracker->table.size = 0;
	vec_each(row, &tracker->rows.list)
		buffer_add_bytes(&tracker->table, *row);
	return (struct file_summary){ .build_ids = buffer_bytes(&tracker->table),
				      .first_sample = tracker->first_sample,
				      .last_sample = tracker->last_sample };
}

void tracker_start_file(struct tracker *tracker, struct buffer *out)
{
	memset(tracker->known_pages, 0, sizeof(tracker->known_pages));
	id_table_release(&tracker->is_hit);
	strings_release(&tracker->rows);
	tracker->first_sample = tracker->last_sample = 0;

	buffer_add_bytes(out, buffer_bytes(&tracker->lasting));
	carry_over(tracker->recording, &tracker->machine, HOST, tracker->settled.exits, out);
	/* JIT names are read after their batch is drained, and so can be ahead of its samples. */
	vec_each(step, &tracker->steps)
		buffer_add_bytes(out, buffer_bytes(&step->record));
}
