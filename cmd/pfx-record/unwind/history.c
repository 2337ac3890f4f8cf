#include "history.h"

#include <sys/mman.h>
#include <sys/utsname.h>

#include "decode/host.h"
#include "decode/sideband.h"
#include "resolve/modules.h"
#include "resolve/unwind/generated.h"
#include "symtab/running_kernel.h"

/* A flight recorder can need any of the past. Beyond this many states, the older half goes. */
enum { STATES_MAX = 1 << 16 };

#define SWEEP_INTERVAL NS_PER_SECOND
/* Closing the binaries that are no longer mapped means looking for all the others again. */
#define CLOSING_INTERVAL (30 * NS_PER_SECOND)
enum { SPARE_MODULES = 1024 }; /* After this many new modules it is done sooner. */

struct pending_record {
	uint64_t time;
	uint64_t serial; /* keeps the order of those with the same time */
	struct bytes copy;
};

struct state {
	uint64_t since;
	struct process process;
};

/* The states of the processes that have had one pid. */
struct timeline {
	VEC(struct state) states; /* oldest first; never empty */
	uint64_t last_record;	  /* its time; for a process that has ended, that of the exit */
};

struct history {
	const struct recording *recording;
	VEC(struct pending_record) pending;
	uint64_t records_noted;

	struct machine machine; /* as of the last record that was applied */
	struct map timelines;	/* by pid */
	size_t state_count;
	uint64_t swept_until, closed_at;

	struct search_options search;
	struct report quiet; /* the readers tell of missing binaries */
	struct finder *finder;
	struct modules *modules;
	VEC(struct binary *) binaries; /* by module id */
	bool has_replaced_binary;      /* one of those, during this history_advance() */
};

struct history *history_create(const struct recording *recording)
{
	struct history *history = xcalloc(1, sizeof(*history));
	uint64_t now = clock_now(recording->settings->clock);
	struct utsname here;

	*history = (struct history){ .recording = recording,
				     .swept_until = now,
				     .closed_at = now,
				     .search.is_offline = true,
				     .quiet.quiet = true };
	machine_init(&history->machine);
	uname(&here);
	*catalog_host_slot(&history->machine.catalog, RAW_HOST) =
		(struct host){ .name = xstrdup(here.nodename),
			       .release = xstrdup(here.release),
			       .boot_id = running_kernel_boot_id() };
	history->finder = finder_create(&history->search, &history->quiet);
	history->modules = modules_create(&history->machine.catalog, history->finder);
	return history;
}

static void drop_oldest_states(struct history *history, struct timeline *timeline, size_t count)
{
	struct state *states = timeline->states.items;

	for (size_t i = 0; i < count; i++)
		process_snapshot_release(&states[i].process);
	timeline->states.count -= count;
	history->state_count -= count;
	memmove(states, states + count, timeline->states.count * sizeof(*states));
}

static void destroy_timeline(struct history *history, struct timeline *timeline)
{
	drop_oldest_states(history, timeline, timeline->states.count);
	vec_release(&timeline->states);
	free(timeline);
}

void history_destroy(struct history *history)
{
	if (!history)
		return;
	vec_each(record, &history->pending)
		free((void *)record->copy.data);
	vec_release(&history->pending);
	for (struct map_entry *entry = NULL; (entry = map_next(&history->timelines, entry));)
		destroy_timeline(history, entry->pointer);
	map_release(&history->timelines);
	vec_release(&history->binaries);
	modules_destroy(history->modules, NULL);
	finder_destroy(history->finder);
	machine_release(&history->machine);
	free(history);
}

/* False unless the record can change how a stack is unwound. */
static bool parse_change(const struct history *history, const struct raw_record *record,
			 struct sideband *sideband)
{
	const struct recording *recording = history->recording;
	enum sideband_kind kind = sideband_kind_of(record);
	struct raw_origin origin;

	if (kind != SIDEBAND_MAP && kind != SIDEBAND_COMM && kind != SIDEBAND_FORK &&
	    kind != SIDEBAND_EXIT && kind != SIDEBAND_JIT_NAME && kind != SIDEBAND_OVERFLOW)
		return false;
	if (!parse_sideband(recording_event(recording, recording_writer_of(recording, record)),
			    record, NULL, sideband, &origin))
		return false;
	if (sideband->time == NO_TIME)
		sideband->time = 0;
	return kind != SIDEBAND_MAP ||
	       (sideband->pid > 0 && (sideband->mapping.protection & PROT_EXEC));
}

void history_note(struct history *history, const struct raw_record *record)
{
	struct sideband sideband;

	if (!parse_change(history, record, &sideband))
		return;
	struct bytes copy = bytes_of(bytes_dup(record->whole), record->whole.size);

	vec_push(&history->pending, (struct pending_record){ .time = sideband.time,
							     .serial = history->records_noted++,
							     .copy = copy });
}

static void keep_state(struct history *history, const struct process *process, uint64_t time)
{
	struct timeline *timeline = map_get_pointer(&history->timelines, process->pid, 0);

	if (!timeline) {
		timeline = xcalloc(1, sizeof(*timeline));
		map_put_pointer(&history->timelines, process->pid, 0, timeline);
	}
	timeline->last_record = MAX(timeline->last_record, time);
	if (timeline->states.count &&
	    vec_last(&timeline->states).process.version == process->version)
		return;
	struct state state = { .since = timeline->last_record,
			       .process = process_snapshot(process) };

	/* What was read from /proc comes all at one time, so only its last state is of use. */
	if (timeline->states.count == 1 && timeline->states.items[0].since == state.since)
		drop_oldest_states(history, timeline, 1);
	vec_push(&timeline->states, state);
	history->state_count++;
}

static void open_binary(struct history *history, const struct process *process,
			const struct mapping *mapping)
{
	enum unnamed_reason reason = UNNAMED_MISSING;

	if (!mapping || mapping->module->kind == MODULE_JIT)
		return;
	struct binary **slot = vec_slot(&history->binaries, mapping->module->id), *before = *slot;

	*slot = modules_find_binary(history->modules, mapping->module, process, &reason);
	history->has_replaced_binary |= before && before != *slot;
}

/* Few names have rules. The others count only where they replace one that is kept. */
static bool is_needless_name(const struct history *history, const struct sideband *sideband)
{
	const struct process *process =
		machine_find_process(&history->machine, RAW_HOST, sideband->pid);
	struct code_name name = { .name = sideband->name, .details = sideband->data };

	return sideband->kind == SIDEBAND_JIT_NAME && !generated_name_has_rules(&name) &&
	       (!process || code_names_next_address(&process->code.names, sideband->address) -
					    sideband->address >=
				    sideband->size);
}

static void apply(struct history *history, const struct sideband *sideband)
{
	struct machine *machine = &history->machine;

	machine_apply(machine, RAW_HOST, sideband);
	if (sideband->kind == SIDEBAND_OVERFLOW) {
		for (struct map_entry *entry = NULL;
		     (entry = map_next(&machine->processes, entry));)
			if (((const struct process *)entry->pointer)->running_tasks)
				keep_state(history, entry->pointer, sideband->time);
		return;
	}
	struct process *process = machine_find_process(machine, RAW_HOST, sideband->pid);

	if (!process)
		return;
	/* After an exec, the old program's stack is gone, and so its mappings are of no use. */
	machine_saw_user_code(machine, process);
	if (sideband->kind == SIDEBAND_MAP)
		open_binary(history, process, space_find(&process->space, sideband->address));
	keep_state(history, process, sideband->time);
}

/* The number of states that began no later than a time. */
static size_t count_states_until(const struct timeline *timeline, uint64_t time)
{
	return vec_upper_bound(&timeline->states, since, time);
}

/* Drops the states that were over by a time. */
static void sweep(struct history *history, uint64_t time)
{
	AUTO(map_release) struct map all = history->timelines;

	history->timelines = (struct map){};
	history->swept_until = time;
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		struct timeline *timeline = entry->pointer;
		const struct process *process =
			machine_find_process(&history->machine, RAW_HOST, (pid_t)entry->a);

		if (timeline->last_record < time && !(process && process->running_tasks)) {
			destroy_timeline(history, timeline);
			continue;
		}
		drop_oldest_states(history, timeline,
				   MAX(count_states_until(timeline, time), 1) - 1);
		map_put_pointer(&history->timelines, entry->a, 0, timeline);
	}
}

static int earliest_first(const void *a, const void *b)
{
	const struct pending_record *first = a, *second = b;

	return COMPARE(first->time, second->time) ?: COMPARE(first->serial, second->serial);
}

bool history_advance(struct history *history, uint64_t time)
{
	size_t kept = 0;

	history->has_replaced_binary = false;
	vec_sort(&history->pending, earliest_first);
	vec_each(pending, &history->pending) {
		struct raw_record record;
		struct sideband sideband;

		if (pending->time > time) {
			history->pending.items[kept++] = *pending;
			continue;
		}
		raw_record_init(&record, pending->copy, false);
		if (parse_change(history, &record, &sideband) &&
		    !is_needless_name(history, &sideband))
			apply(history, &sideband);
		free((void *)pending->copy.data);
	}
	history->pending.count = kept;
	return history->has_replaced_binary;
}

static void open_binaries_of(struct history *history, const struct process *process)
{
	for (const struct mapping *mapping = NULL;
	     (mapping = space_next(&process->space, mapping));)
		open_binary(history, process, mapping);
}

/* A binary that is asked for again before the next call stays open, even if its file is gone. */
static void close_unmapped_binaries(struct history *history)
{
	machine_reset(&history->machine);
	modules_close_unused(history->modules);
	vec_release(&history->binaries);
	for (struct map_entry *entry = NULL; (entry = map_next(&history->timelines, entry));)
		vec_each(state, &((struct timeline *)entry->pointer)->states)
			open_binaries_of(history, &state->process);
}

bool history_forget(struct history *history, uint64_t time)
{
	const struct catalog *catalog = &history->machine.catalog;
	uint64_t now = clock_now(history->recording->settings->clock);

	/* The margin is for the last samples of a process, which follow the record of its exit. */
	if (time > history->swept_until + 2 * SWEEP_INTERVAL)
		sweep(history, time - SWEEP_INTERVAL);
	else if (!time && history->state_count > STATES_MAX + history->machine.processes.count)
		sweep(history, history->swept_until / 2 + now / 2);
	if (now - history->closed_at < CLOSING_INTERVAL &&
	    catalog->modules.count < 2 * catalog->kept_modules + SPARE_MODULES)
		return false;
	close_unmapped_binaries(history);
	history->closed_at = now;
	return true;
}

const struct process *history_process(const struct history *history, pid_t pid, uint64_t time)
{
	const struct timeline *timeline = map_get_pointer(&history->timelines, pid, 0);
	size_t count = timeline ? count_states_until(timeline, time) : 0;

	return count ? &timeline->states.items[count - 1].process : NULL;
}

struct binary *history_binary(const struct history *history, const struct module *module)
{
	return module->id < history->binaries.count ? history->binaries.items[module->id] : NULL;
}
