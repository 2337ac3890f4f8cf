#include "durations.h"

#include <stdio.h>
#include <sys/queue.h>

#include "base/text.h"
#include "open_calls.h"
#include "stage/reorder_buffer.h"

/*
 * The kernel reports lost records only once their ring has room again. Until then a thread can lose
 * an exit and the next entry there, move to another CPU, and make two calls look like one. So a
 * call that lasted long enough for such a move waits for news of a loss until the rings have been
 * read again, which takes two watermarks.
 */
enum { MIGRATION_NS_MIN = 5000, WATERMARKS_TO_WAIT = 2, WAITING_MAX = 16384 };

static const struct reorder_limits limits = { .bytes = 16 * MIB, .patience = 200 * NS_PER_MS };

/* An entry and its exit. */
struct pair {
	struct call call;
	uint32_t host, exit_event;
	uint64_t end;
	struct bytes exit_payload;
};

struct waiting_pair {
	TAILQ_ENTRY(waiting_pair) link;
	struct pair pair;
	uint64_t due; /* the number of the watermark that releases it */
	uint8_t exit_payload[];
};

struct host_state {
	u64_vec last_times; /* by CPU: of its latest sample */
	uint64_t lost_at;   /* the time of the latest news of a loss */
};

struct durations {
	uint64_t minimum;
	struct machine *machine;
	struct catalog *catalog; /* the machine's */
	struct report *report;
	struct stage next;
	struct call_events *events;
	struct open_calls *calls;
	struct reorder_buffer *buffer;
	bool has_new_events, has_started;
	struct error *error; /* of the next stage, while a call was being abandoned */

	VEC(struct host_state) hosts;
	TAILQ_HEAD(, waiting_pair) waiting;
	size_t waiting_count;
	uint64_t watermarks; /* how many have come */

	uint64_t abandoned[ABANDON_REASONS];
	char *first_without_return; /* the name of such a call */
	struct buffer payload;
};

struct error *durations_parse_minimum(void *target, const char *text)
{
	static const struct {
		const char *name;
		uint64_t per_second;
	} units[] = { { "s", 1 },
		      { "ms", 1000 },
		      { "us", 1000000 },
		      { "µs", 1000000 },
		      { "ns", NS_PER_SECOND } };
	struct duration_options *options = target;
	size_t digits = strspn(text, "0123456789.");
	AUTO_FREE char *number = bytes_dup(bytes_of(text, digits));
	uint64_t billionths;

	options->is_on = true;
	for (size_t i = 0; i < COUNT_OF(units) && text_parse_seconds(number, &billionths); i++) {
		if (!billionths || !strcmp(text + digits + (text[digits] == ' '), units[i].name)) {
			options->minimum = billionths / units[i].per_second;
			return NULL;
		}
	}
	return error_usage(
		"'%s' is not a time with a unit, such as 10ms: the units are s, ms, us and ns",
		text);
}

static void abandon(void *context, const struct call *call, enum abandon_reason reason)
{
	struct durations *durations = context;

	if (!durations->abandoned[reason]++ && reason == ABANDONED_NO_RETURN)
		durations->first_without_return =
			xstrdup(call->name ?: catalog_event(durations->catalog, call->event)->name);
	durations->error = error_first(durations->error,
				       reorder_buffer_finish(durations->buffer, call->held, NULL));
}

struct durations *durations_create(const struct duration_options *options, struct machine *machine,
				   struct report *report, struct stage next)
{
	struct durations *durations = xcalloc(1, sizeof(*durations));

	*durations = (struct durations){
		.minimum = options->minimum,
		.machine = machine,
		.catalog = &machine->catalog,
		.report = report,
		.next = next,
		.events = call_events_create(&machine->catalog, report),
		.buffer = reorder_buffer_create(&machine->catalog, limits, next),
	};
	durations->calls = open_calls_create(
		durations->events, machine,
		(struct call_abandoner){ .abandon = abandon, .context = durations });
	TAILQ_INIT(&durations->waiting);
	return durations;
}

void durations_destroy(struct durations *durations)
{
	if (!durations)
		return;
	for (struct waiting_pair *pair = TAILQ_FIRST(&durations->waiting), *next; pair;
	     pair = next) {
		next = TAILQ_NEXT(pair, link);
		free(pair);
	}
	vec_each(host, &durations->hosts)
		vec_release(&host->last_times);
	vec_release(&durations->hosts);
	open_calls_destroy(durations->calls);
	reorder_buffer_destroy(durations->buffer);
	call_events_destroy(durations->events);
	buffer_release(&durations->payload);
	free(durations->first_without_return);
	free(durations);
}

/* What has no name is called by its number. `storage` is for that. */
static const char *name_or_number(const char *name, const char *prefix, int64_t number,
				  char storage[static 32])
{
	if (UNLIKELY(!name))
		snprintf(storage, 32, "%s%ld", prefix, number);
	return name ?: storage;
}

/* The serial of the program that the sample's process runs now, or 0. */
static uint64_t program_of(const struct durations *durations, const struct sample *sample)
{
	const struct thread *thread = sample_thread(durations->catalog, sample);
	const struct process *process =
		machine_find_process(durations->machine, thread->host, thread->pid);

	return process ? process->serial : 0;
}

/* After an exec has gone ahead, a later stage would unwind the dump in the wrong program. */
static void drop_stale_dump(const struct durations *durations, const struct call *call,
			    struct sample *sample)
{
	if (!sample_has(sample, PART_STACK) || !held_sample_is_overdue(call->held) ||
	    program_of(durations, sample) == call->program)
		return;
	sample_drop(sample, PART_STACK);
	sample_drop(sample, PART_USER_REGS);
}

static struct error *finish_call(struct durations *durations, const struct pair *pair)
{
	const struct call *call = &pair->call;
	const struct call_event *entry = call_events_get(durations->events, call->event);
	const struct call_event *exit = call_events_get(durations->events, pair->exit_event);
	char syscall[32], error[32];
	struct sample sample;

	/* A stream can redefine an event as something else. */
	if (UNLIKELY(!entry->format || exit->role != ROLE_EXIT || entry->kind != exit->kind))
		return reorder_buffer_finish(durations->buffer, call->held, NULL);
	reorder_buffer_read(durations->buffer, call->held, &sample);
	struct call_values values = { .entry = sample_bytes(&sample, PART_PAYLOAD),
				      .exit = pair->exit_payload,
				      .results = &exit->results,
				      .duration = pair->end - call->time,
				      .error = "" };

	if (entry->kind == CALL_SYSCALL) {
		uint64_t result;

		trace_number(exit->results.items[0], pair->exit_payload, &result);
		values.syscall = name_or_number(call->name ?: entry->syscall, "syscall_",
						call->number, syscall);
		if (syscall_failed((int64_t)result))
			values.error = name_or_number(error_name(call->abi, -result), "errno_",
						      -(int64_t)result, error);
	}
	call_format_fill(entry->format, &values, &durations->payload);
	sample_set(&sample, PART_PAYLOAD, buffer_bytes(&durations->payload));
	sample.period = values.duration;
	drop_stale_dump(durations, call, &sample);
	return reorder_buffer_finish(durations->buffer, call->held, &sample);
}

static void remove_waiting(struct durations *durations, struct waiting_pair *waiting)
{
	TAILQ_REMOVE(&durations->waiting, waiting, link);
	durations->waiting_count--;
}

/* Finishes the waiting pairs that are due by this watermark, and any that are too many. */
static struct error *finish_waiting(struct durations *durations, uint64_t watermark)
{
	while (durations->waiting_count > WAITING_MAX ||
	       (durations->waiting_count && TAILQ_FIRST(&durations->waiting)->due <= watermark)) {
		AUTO_FREE struct waiting_pair *first = TAILQ_FIRST(&durations->waiting);

		remove_waiting(durations, first);
		TRY(finish_call(durations, &first->pair));
	}
	return NULL;
}

static struct error *wait_for_losses(struct durations *durations, const struct pair *pair)
{
	struct bytes payload = pair->exit_payload;
	struct waiting_pair *waiting = xcalloc(1, sizeof(*waiting) + payload.size);

	waiting->pair = *pair;
	waiting->due = durations->watermarks + WATERMARKS_TO_WAIT;
	if (payload.size)
		waiting->pair.exit_payload.data =
			memcpy(waiting->exit_payload, payload.data, payload.size);
	TAILQ_INSERT_TAIL(&durations->waiting, waiting, link);
	durations->waiting_count++;
	return finish_waiting(durations, durations->watermarks);
}

static void take_entry(struct durations *durations, struct sample *entry)
{
	struct call *call = open_calls_enter(durations->calls, entry);

	if (!call)
		return;
	call->held = reorder_buffer_hold(durations->buffer, entry);
	if (sample_has(entry, PART_STACK))
		call->program = program_of(durations, entry);
}

static struct error *take_exit(struct durations *durations, uint32_t host,
			       const struct sample *exit)
{
	struct pair pair = { .host = host,
			     .exit_event = exit->event,
			     .end = exit->time,
			     .exit_payload = sample_bytes(exit, PART_PAYLOAD) };

	if (!open_calls_leave(durations->calls, exit, &pair.call))
		return NULL;
	uint64_t duration = pair.end - pair.call.time;

	if (pair.end < pair.call.time || duration < durations->minimum)
		return reorder_buffer_finish(durations->buffer, pair.call.held, NULL);
	return duration < MIGRATION_NS_MIN && exit->cpu == pair.call.cpu
		       ? finish_call(durations, &pair)
		       : wait_for_losses(durations, &pair);
}

static struct error *take_sample(struct durations *durations, struct item *item)
{
	struct sample *sample = item->sample;
	const struct call_event *event = call_events_get(durations->events, sample->event);
	struct host_state *host = vec_slot(&durations->hosts, event->host);

	if (sample->cpu >= 0 && sample->cpu <= INT16_MAX && sample->time != NO_TIME)
		*vec_slot(&host->last_times, sample->cpu) = sample->time;
	switch (event->role) {
	case ROLE_ENTRY:
		if (sample->time > host->lost_at)
			take_entry(durations, sample);
		return NULL;
	case ROLE_EXIT:
		return take_exit(durations, event->host, sample);
	case ROLE_CALL:
		if (sample->period < durations->minimum)
			return NULL;
		break;
	case ROLE_NONE:
		break;
	}
	return reorder_buffer_pass(durations->buffer, item);
}

/*
 * No call can be trusted to reach across a loss. pfx-record's overflow record has the time at which
 * the loss began. The kernel's has the time of its end, and it began after that CPU's last sample.
 */
static void take_loss(struct durations *durations, uint32_t id, const struct sideband *loss)
{
	struct host_state *host = vec_slot(&durations->hosts, id);
	bool knows_cpu = loss->cpu >= 0 && (size_t)loss->cpu < host->last_times.count;
	uint64_t start = loss->kind != SIDEBAND_LOST ? loss->time
			 : knows_cpu		     ? host->last_times.items[loss->cpu]
						     : 0;

	if (loss->kind == SIDEBAND_OVERFLOW && loss->time != NO_TIME)
		host->lost_at = loss->time;
	open_calls_abandon(durations->calls, id, ABANDONED_LOSS);
	for (struct waiting_pair *waiting = TAILQ_FIRST(&durations->waiting), *next; waiting;
	     waiting = next) {
		next = TAILQ_NEXT(waiting, link);
		if (waiting->pair.host != id || waiting->pair.end <= start)
			continue;
		remove_waiting(durations, waiting);
		abandon(durations, &waiting->pair.call, ABANDONED_LOSS);
		free(waiting);
	}
}

static void take_sideband(struct durations *durations, struct sideband *sideband)
{
	const struct call_event *event = call_events_get(durations->events, sideband->event);
	bool is_paired = event->role == ROLE_ENTRY || event->role == ROLE_EXIT;
	uint32_t host = catalog_thread(durations->catalog, sideband->thread)->host ?: event->host;

	if (event->role == ROLE_EXIT) /* which later stages do not know */
		sideband->event = event->entry;
	if (sideband->kind == SIDEBAND_LOST || sideband->kind == SIDEBAND_OVERFLOW ||
	    (is_paired &&
	     (sideband->kind == SIDEBAND_THROTTLE || sideband->kind == SIDEBAND_UNTHROTTLE)))
		take_loss(durations, host, sideband);
	else
		open_calls_take_sideband(durations->calls, host, sideband);
}

static void report_abandoned(const struct durations *durations)
{
	const uint64_t *counts = durations->abandoned;

	if (counts[ABANDONED_NO_RETURN] == 1)
		report_notice(durations->report, "left out a call of %s that did not return",
			      durations->first_without_return);
	else if (counts[ABANDONED_NO_RETURN])
		report_notice(durations->report,
			      "left out %lu calls that did not return, such as one of %s",
			      counts[ABANDONED_NO_RETURN], durations->first_without_return);
	if (counts[ABANDONED_LOSS])
		report_notice(durations->report,
			      "left out %lu calls that were in progress while records were lost",
			      counts[ABANDONED_LOSS]);
	if (counts[ABANDONED_TOO_DEEP])
		report_notice(durations->report,
			      "left out the calls of threads that had 64 in progress, beyond which "
			      "the kernel skips returns: record them with pfx-record -e uprobe");
	if (!call_events_have_calls(durations->events) && durations->has_started)
		report_notice(
			durations->report,
			"--durations found no entries with exits: record -e 'raw_syscalls:*', "
			"or both the uprobe and the uretprobe of a function");
}

static struct error *settle(struct durations *durations)
{
	durations->has_new_events = false;
	durations->has_started = true;
	return call_events_settle(durations->events, durations->next);
}

static NEVER_INLINE struct error *take_other(struct durations *durations, struct item *item)
{
	struct error *error = NULL;

	if (item->kind == ITEM_EVENT) {
		call_events_take(durations->events, item->id);
		durations->has_new_events = true;
		return NULL;
	}
	/*
	 * The first events may come in pieces, and an entry is not to be passed on without its
	 * exit.
	 */
	if (durations->has_new_events && item->kind != ITEM_HOST &&
	    (item->kind != ITEM_IDLE || durations->has_started))
		error = settle(durations);
	if (item->kind == ITEM_SIDEBAND) {
		take_sideband(durations, item->sideband);
	} else if (item->kind == ITEM_WATERMARK) {
		error = error ?: finish_waiting(durations, ++durations->watermarks);
	} else if (item->kind == ITEM_END) {
		error = error ?: finish_waiting(durations, UINT64_MAX);
		open_calls_abandon(durations->calls, 0, ABANDONED_NO_RETURN);
		if (!error && !durations->error)
			report_abandoned(durations);
	}
	return error_first(error, reorder_buffer_pass(durations->buffer, item));
}

static struct error *take(void *state, struct item *item)
{
	struct durations *durations = state;

	if (UNLIKELY(durations->has_new_events) && item->kind == ITEM_SAMPLE)
		TRY(settle(durations));
	struct error *error = LIKELY(item->kind == ITEM_SAMPLE) ? take_sample(durations, item)
								: take_other(durations, item);

	return UNLIKELY(durations->error) ? error_first(TAKE(durations->error), error) : error;
}

struct stage durations_stage(struct durations *durations)
{
	return (struct stage){ .take = take, .state = durations };
}
