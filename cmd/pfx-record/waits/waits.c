#include "waits.h"

#include <stdatomic.h>

#include "../events/wall_clock.h"
#include "../kernel/attach.h"
#include "../kernel/author.h"
#include "base/sort.h"
#include "lost_births.h"
#include "rounds.h"

/* A long wait is reported in slices of at least this length, and of the next for each thread. */
#define SLICE (250 * NS_PER_MS)
#define SLICE_PER_THREAD NS_PER_MS
/* The result is passed on this often, or when it has this size. */
#define OUTPUT_INTERVAL (40 * NS_PER_MS)
#define OUTPUT_SIZE (4 * MIB)
/* Polls find little, so it can wait. That spares the later threads and tools their wake-ups. */
#define POLLED_OUTPUT_INTERVAL (200 * NS_PER_MS)

struct waits {
	const struct recording *recording;
	size_t selectors[THREAD_STATES]; /* SIZE_MAX for a clock that is absent */
	size_t carrier;			 /* the selector that has the records of switches */
	bool follows_children;
	struct ledger *ledger;
	struct rounds *rounds;
	change_vec changes; /* that are not yet applied */

	/* These are on the recording's clock. */
	uint64_t next_report, last_output, next_search;
	struct time_range losses; /* from the first to the end of the latest */
	uint64_t unsearched_from; /* 0 if all of them have been searched for births */
	_Atomic uint64_t start;	  /* 0 unless it is yet to be told to the ledger */
	_Atomic uint64_t end;

	/* What is gathered for the next batch that is passed on. */
	struct buffer out;
	bool has_other_records; /* than the ledger's samples */
	uint64_t overflowed_at, watermark;
};

static struct sample_form form_of(const struct recording *recording, size_t selector)
{
	vec_each(instance, &recording->instances)
		if (instance->selector == selector)
			return (struct sample_form){ .event = recording_event(recording, instance),
						     .id = instance->id };
	return (struct sample_form){};
}

void waits_find_threads(struct waits *waits)
{
	const struct settings *settings = waits->recording->settings;
	AUTO(map_release) struct map opened = {};
	AUTO_VEC u32_vec pids = {}, tids = {};

	attach_list_processes(settings, &pids);
	vec_each(tid, &waits->recording->tids)
		map_put(&opened, *tid, 0, true);
	vec_each(pid, &pids) {
		tids.count = 0;
		procfs_add_threads((pid_t)*pid, &tids);
		vec_each(tid, &tids)
			if (settings_target_cpus(settings) || map_get(&opened, *tid, 0))
				ledger_add_thread(waits->ledger,
						  (struct thread_ids){ .pid = (pid_t)*pid,
								       .tid = (pid_t)*tid },
						  0);
	}
}

struct waits *waits_create(const struct recording *recording, struct switch_limit *limit)
{
	const struct settings *settings = recording->settings;
	struct sample_form forms[THREAD_STATES];

	if (!settings->off_cpu)
		return NULL;
	struct waits *waits = xcalloc(1, sizeof(*waits));

	*waits = (struct waits){ .recording = recording,
				 .carrier = wall_clock_carrier(recording->selectors),
				 .next_report = UINT64_MAX,
				 .losses.clock = settings->clock,
				 .end = UINT64_MAX };
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		waits->selectors[state] = wall_clock_selector(recording->selectors, state);
		forms[state] = form_of(recording, waits->selectors[state]);
	}
	const struct selector *blocked =
		&recording->selectors->list.items[waits->selectors[THREAD_BLOCKED]];

	waits->follows_children = blocked->event.attr.inherit || settings_target_cpus(settings);
	waits->ledger = ledger_create(forms, &waits->out);
	waits->rounds = rounds_create(waits->ledger, limit, settings);
	return waits;
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	rounds_destroy(waits->rounds);
	ledger_destroy(waits->ledger);
	vec_each(change, &waits->changes)
		buffer_release(&change->stack);
	vec_release(&waits->changes);
	buffer_release(&waits->out);
	free(waits);
}

/* The idle task has the tid 0, and a task that is nearly gone has -1. */
static void add_change(struct waits *waits, struct change change)
{
	if (change.thread.tid > 0)
		vec_push(&waits->changes, change);
	else
		buffer_release(&change.stack);
}

static void note_sample(struct waits *waits, const struct raw_record *record,
			const struct instance *writer, enum change_kind kind)
{
	struct raw_sample raw;

	if (!raw_parse_sample(recording_event(waits->recording, writer), record, NULL, &raw))
		return;
	struct change change = { .time = raw.sample.time,
				 .kind = kind,
				 .thread = { .pid = raw.pid, .tid = raw.tid, .cpu = writer->cpu },
				 .period = raw.sample.period };

	buffer_add_bytes(&change.stack, record->whole);
	add_change(waits, change);
}

static void note_task(struct waits *waits, const struct raw_record *record,
		      const struct instance *writer, enum change_kind kind)
{
	struct raw_origin origin =
		raw_parse_trailer(recording_event(waits->recording, writer), record);
	struct cursor body = raw_record_body(record);

	if (kind == CHANGE_FORK || kind == CHANGE_EXIT) {
		origin.pid = (pid_t)cursor_u32(&body);
		origin.tid = (pid_t)subject_of(record);
	}
	add_change(waits, (struct change){ .time = origin.time,
					   .kind = kind,
					   .thread = { .pid = origin.pid,
						       .tid = origin.tid,
						       .cpu = writer->cpu } });
}

static enum change_kind kind_of_switch(const struct raw_record *record)
{
	return !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)	    ? CHANGE_SWITCH_IN
	       : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? CHANGE_PREEMPT
								    : CHANGE_BLOCK;
}

/* Returns whether the record belongs in the recording as well. */
static bool note_record(struct waits *waits, const struct raw_record *record)
{
	const struct instance *writer = recording_writer_of(waits->recording, record);

	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (writer->selector != waits->carrier)
			return true;
		note_task(waits, record, writer, kind_of_switch(record));
		return false;
	case PERF_RECORD_SAMPLE:
		if (writer->selector == waits->selectors[THREAD_RUNNING] ||
		    writer->selector == waits->selectors[THREAD_PREEMPTED])
			note_sample(waits, record, writer, CHANGE_CLOCK_SAMPLE);
		else if (writer->selector == waits->selectors[THREAD_BLOCKED])
			note_sample(waits, record, writer, CHANGE_SWITCH_SAMPLE);
		else
			return true;
		return false;
	case PERF_RECORD_FORK:
	case PERF_RECORD_COMM:
		/* With -t and -i, these also come from threads that are not recorded. */
		if (is_birth(record) && (waits->follows_children ||
					 (pid_t)subject_of(record) == waits->recording->command))
			note_task(waits, record, writer,
				  record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXEC);
		return true;
	case PERF_RECORD_EXIT:
		note_task(waits, record, writer, CHANGE_EXIT);
		return true;
	default:
		return true;
	}
}

static void take_batch(struct waits *waits, const struct batch *batch)
{
	struct bytes records = buffer_bytes(&batch->records);

	for (struct raw_record record; raw_take_record(&records, &record);) {
		if (note_record(waits, &record)) {
			buffer_add_bytes(&waits->out, record.whole);
			waits->has_other_records = true;
		}
	}
	if (batch->overflowed_at) {
		vec_push(&waits->changes, (struct change){ .time = batch->overflowed_at,
							   .kind = CHANGE_LOSS,
							   .other_time = batch->drained_by });
		waits->losses.from = waits->losses.from ?: batch->overflowed_at;
		waits->losses.until = batch->drained_by;
		waits->unsearched_from = waits->unsearched_from ?: batch->overflowed_at;
	}
	waits->overflowed_at = waits->overflowed_at ?: batch->overflowed_at;
	waits->watermark = MAX(waits->watermark, batch->watermark);
}

static void note_start(struct waits *waits)
{
	uint64_t start = atomic_exchange(&waits->start, 0);

	if (!start)
		return;
	vec_push(&waits->changes, (struct change){ .time = start, .kind = CHANGE_START });
	waits->next_report = start + SLICE;
}

/*
 * A thread finishes one record before it begins the next, on whatever CPU. So among the records
 * that were begun before a drain, none has a predecessor in a later batch.
 */
static void apply_changes(struct waits *waits, uint64_t until)
{
	change_vec *changes = &waits->changes;
	size_t kept = 0;

	vec_sort_by_key(changes);
	vec_each(change, changes) {
		if (change->time > until) {
			changes->items[kept++] = *change;
			continue;
		}
		if (waits->losses.from && change_shows_life(change))
			check_for_lost_birth(waits->ledger, change->thread, waits->losses);
		rounds_note(waits->rounds, change);
		ledger_apply(waits->ledger, change);
		buffer_release(&change->stack);
	}
	changes->count = kept;
}

/* With -t, /proc does not tell whether a recorded thread made a new one. */
static void search_losses(struct waits *waits, uint64_t now)
{
	const struct settings *settings = waits->recording->settings;

	if (!waits->unsearched_from || !waits->follows_children || settings->tids.count)
		return;
	find_lost_births(waits->ledger, settings,
			 (struct time_range){ .clock = settings->clock,
					      .from = waits->unsearched_from,
					      .until = now });
	waits->unsearched_from = now < waits->losses.until ? now : 0;
	waits->next_search = now + SLICE;
}

static void fill_batch(struct waits *waits, struct batch *batch)
{
	struct buffer spare = batch->records;

	batch->records = waits->out;
	batch->overflowed_at = waits->overflowed_at;
	batch->watermark = waits->watermark;
	waits->out = spare;
	waits->out.size = 0;
	waits->has_other_records = false;
	waits->overflowed_at = waits->watermark = 0;
}

static bool is_output_due(const struct waits *waits, uint64_t now)
{
	bool can_wait = rounds_are_polling(waits->rounds) && !waits->has_other_records;

	return waits->out.size >= OUTPUT_SIZE ||
	       now >= waits->last_output + (can_wait ? POLLED_OUTPUT_INTERVAL : OUTPUT_INTERVAL);
}

bool waits_apply(struct waits *waits, struct batch *batch)
{
	uint64_t end = waits->end, now = MIN(batch->drained_from, end);
	bool is_last = now == end, may_end_file = is_last || batch->is_snapshot;

	note_start(waits);
	take_batch(waits, batch);
	apply_changes(waits, now);
	if (now >= waits->next_search || is_last)
		search_losses(waits, now);
	if (is_last) {
		rounds_finish(waits->rounds, now, &waits->changes);
		apply_changes(waits, now);
	} else {
		rounds_run(waits->rounds, now, &waits->changes);
	}
	if (now >= waits->next_report || may_end_file) {
		ledger_report(waits->ledger, now, is_last);
		waits->next_report =
			now + MAX(SLICE, ledger_accounts(waits->ledger)->count * SLICE_PER_THREAD);
	}
	if (!is_output_due(waits, now) && !may_end_file)
		return false;
	waits->last_output = now;
	fill_batch(waits, batch);
	return true;
}

uint64_t waits_drain_interval(const struct waits *waits)
{
	return rounds_drain_interval(waits->rounds);
}

void waits_start(struct waits *waits)
{
	if (waits)
		waits->start = clock_now(waits->recording->settings->clock);
}

void waits_stop(struct waits *waits)
{
	if (waits)
		waits->end = clock_now(waits->recording->settings->clock);
}

void waits_report(const struct waits *waits, struct report *report)
{
	pid_t refused_tid = waits ? rounds_refused_tid(waits->rounds) : 0;

	if (refused_tid)
		report_notice(
			report,
			"some waits have no stacks, since thread %d may not be read as by a debugger: record as root%s",
			refused_tid,
			kernel_setting("yama/ptrace_scope", 0)
				? ", or set kernel.yama.ptrace_scope=0"
				: "");
}
