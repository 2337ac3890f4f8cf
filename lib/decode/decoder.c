#include "decode/decoder.h"

#include "decode/deferred.h"
#include "decode/host.h"
#include "decode/late_names.h"
#include "decode/lost_counts.h"
#include "decode/order.h"
#include "decode/samples.h"
#include "decode/sideband.h"

/* How much may wait to be sorted. Beyond that, the earlier half is decoded at once. */
#define ORDER_SIZE_MAX (1024 * MIB)
#define ORDER_SIZE_PER_CPU (32 * MIB) /* while the input has shown no round marker */
#define ORDER_RUNS_MAX ((size_t)1 << 19)

/* A sample that reads counters (the S modifier) becomes one sample for each counter. */
struct counter_samples {
	struct sample original; /* as it was decoded */
	size_t next, count;	/* of its counters */
	struct sample current;	/* the one that was made last */
	uint64_t id;		/* the storage of its PART_ID */
	struct map previous;	/* by id and task_key(): the counter's last value, plus one */
	size_t previous_kept;	/* its count after the tasks that are gone were last removed */
};

struct decoder {
	const struct input *input;
	struct machine *machine;
	struct report *report;
	struct raw_reader *reader;
	struct raw_header *header; /* the reader's */
	struct order *order;
	struct sample_decoder *samples;
	struct deferred_chains *deferred; /* NULL unless an event defers its call chains */
	struct late_names *late; /* NULL until pfx-record has seen memory for generated code */

	struct order_due due; /* the records that may be decoded before more are read */
	uint64_t next_round;  /* the time that the next round marker will make due */
	uint64_t watermark;   /* the last one that was delivered */
	bool has_rounds;      /* the input has had a round marker */
	bool is_idle;	      /* the input has nothing for now, and ITEM_IDLE is still to come */
	bool is_at_end;	      /* reading has stopped, at the end of the input or at an error */
	bool awaits_end_mark; /* an EXTRA_START has come, but not yet its EXTRA_END */
	struct error *error;  /* returned once everything before it has been delivered */

	bool is_host_changed;	     /* by a RAW_EXTRA record, since it was last defined */
	unsigned described_revision; /* of the header, when the catalog was last given it */
	uint32_t next_definition;    /* 1 for the host, then the events; 0 if none is due */

	struct sideband sideband; /* the last one that was delivered */
	struct buffer scratch;	  /* for what it points to */
	struct map_times *map_times;
	struct counter_samples counters;

	bool has_met_loss;	  /* and has looked up `harmless_losses` */
	uint64_t harmless_losses; /* how many more records can be lost without costing a mapping */

	struct map noticed;	/* the record types that a notice has been given for */
	uint64_t guest_samples; /* how many samples of virtual machines were left out */

	raw_observer *observe; /* or NULL */
	void *observer;	       /* its context */
};

static const struct order_due nothing_due = { .size = SIZE_MAX, .runs = SIZE_MAX };

struct error *decoder_create(struct input *input, struct machine *machine, struct report *report,
			     struct decoder **result)
{
	struct raw_reader *reader;

	catalog_host_slot(&machine->catalog, RAW_HOST);
	TRY(raw_reader_create(input, &reader));
	*result = xcalloc(1, sizeof(**result));
	**result = (struct decoder){ .input = input,
				     .machine = machine,
				     .report = report,
				     .reader = reader,
				     .header = raw_reader_header(reader),
				     .order = order_create(reader),
				     .samples = sample_decoder_create(machine),
				     .map_times = map_times_create(),
				     .due = nothing_due };
	return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	deferred_chains_destroy(decoder->deferred);
	sample_decoder_destroy(decoder->samples);
	order_destroy(decoder->order);
	late_names_destroy(decoder->late);
	map_times_destroy(decoder->map_times);
	raw_reader_destroy(decoder->reader);
	buffer_release(&decoder->scratch);
	map_release(&decoder->counters.previous);
	map_release(&decoder->noticed);
	error_destroy(decoder->error);
	free(decoder);
}

const struct raw_header *decoder_header(const struct decoder *decoder)
{
	return decoder->header;
}

void decoder_observe(struct decoder *decoder, raw_observer *observe, void *context)
{
	decoder->observe = observe;
	decoder->observer = context;
}

void decoder_trust_mappings(struct decoder *decoder)
{
	decoder->has_met_loss = true;
	decoder->harmless_losses = UINT64_MAX;
}

bool decoder_holds_ids(const struct decoder *decoder)
{
	return decoder->counters.next < decoder->counters.count;
}

/* Stops reading. What was read is still delivered, and then the first error. */
static void stop(struct decoder *decoder, struct error *error)
{
	decoder->error = error_first(decoder->error, error);
	decoder->is_at_end = true;
	decoder->due.time = NO_TIME;
}

static bool is_first_of_type(struct decoder *decoder, uint32_t type)
{
	bool is_first = !map_get(&decoder->noticed, type, 0);

	map_put(&decoder->noticed, type, 0, 1);
	return is_first;
}

static void skip_record(struct decoder *decoder, const struct raw_record *record)
{
	bool is_trace = record->type == RAW_AUXTRACE || record->type == PERF_RECORD_AUX;

	if (is_trace && is_first_of_type(decoder, RAW_AUXTRACE))
		report_notice(decoder->report,
			      "hardware trace data (Intel PT, CoreSight) is not decoded: "
			      "only the ordinary samples follow");
	else if (!raw_type_name(record->type) && is_first_of_type(decoder, record->type))
		report_notice(decoder->report, "skipping records of unknown type %u", record->type);
}

static void add_kernel_symbol(struct machine *machine, struct cursor body)
{
	struct code_name symbol = { .start = cursor_u64(&body) };

	symbol.end = symbol.start + cursor_u64(&body);
	symbol.binding = cursor_u8(&body);
	symbol.name = cursor_string(&body);
	if (!body.overrun)
		code_names_add(&machine_kernel(machine, RAW_HOST)->code.names, &symbol);
}

static void add_to_vdso(struct decoder *decoder, struct buffer *image, struct cursor piece)
{
	if (image->size < MIB)
		buffer_add_bytes(image, cursor_bytes(&piece, cursor_u32(&piece)));
	decoder->is_host_changed = true;
}

/* Takes one of pfx-record's own records. Returns true if it makes other records due. */
static bool take_extra(struct decoder *decoder, const struct raw_record *record)
{
	struct host *host = catalog_host(&decoder->machine->catalog, RAW_HOST);
	struct cursor body;

	switch (raw_extra_kind(record, &body)) {
	case EXTRA_START:
		string_replace(&host->boot_id, cursor_string(&body));
		decoder->awaits_end_mark = true;
		decoder->is_host_changed = true;
		break;
	case EXTRA_VDSO:
		add_to_vdso(decoder, &host->vdso, body);
		break;
	case EXTRA_VDSO32:
		add_to_vdso(decoder, &host->vdso32, body);
		break;
	case EXTRA_KERNEL_SYMBOL:
		add_kernel_symbol(decoder->machine, body);
		break;
	case EXTRA_WATERMARK:
		decoder->due.time = cursor_u64(&body);
		return true;
	case EXTRA_END:
		decoder->awaits_end_mark = false;
		break;
	default:
		break;
	}
	return false;
}

static size_t waiting_limit(const struct decoder *decoder)
{
	struct cursor cpus = raw_header_feature(decoder->header, FEATURE_NRCPUS);
	size_t count = cursor_u32(&cpus);

	return decoder->has_rounds ? ORDER_SIZE_MAX
				   : MIN(MAX(count, 2) * ORDER_SIZE_PER_CPU, ORDER_SIZE_MAX);
}

static struct error *refuse_undeclared(const struct raw_record *record)
{
	return error_new("damaged at byte %lu: a record belongs to none of the recording's events",
			 record->offset);
}

static struct error *take_status(struct decoder *decoder, enum read_status status)
{
	decoder->is_idle = status == READ_IDLE;
	if (status == READ_END && decoder->awaits_end_mark)
		return error_new("truncated at byte %lu: the recorder did not finish",
				 decoder->input->offset);
	if (status == READ_END && !decoder->header->events.count)
		return error_new("truncated at byte %lu: the recording describes no event",
				 decoder->input->offset);
	if (status == READ_END)
		stop(decoder, NULL);
	return NULL;
}

static bool is_sorted_by_time(const struct raw_record *record)
{
	return LIKELY(record->type == PERF_RECORD_SAMPLE) || sideband_kind_of(record) ||
	       record->type == PERF_RECORD_CALLCHAIN_DEFERRED;
}

/*
 * A ring buffer that was copied early in this round may have received records since, so a round
 * marker makes only the round before it due.
 */
static void finish_round(struct decoder *decoder)
{
	decoder->due.time = decoder->next_round;
	decoder->next_round = order_latest(decoder->order);
	decoder->has_rounds = true;
}

/* Sees each record other than a sample. Returns false for one that add_late_names() replaces. */
static NEVER_INLINE bool keep_unless_late(struct decoder *decoder, const struct raw_record *record)
{
	if (decoder->late)
		return !late_names_replace(decoder->late, record);
	if (decoder->awaits_end_mark && !decoder->observe &&
	    late_names_may_follow(decoder->header, record))
		decoder->late = late_names_create(decoder->input);
	return true;
}

/* Adds the late names that belong among the records that have been read. */
static void add_late_names(struct decoder *decoder)
{
	uint64_t until = MAX(decoder->due.time, order_latest(decoder->order));

	for (struct raw_record record; late_names_next(decoder->late, until, &record);)
		order_add(decoder->order, &record, false);
}

/* Reads records until some are due, or there are no more for now. */
static struct error *read_round(struct decoder *decoder)
{
	size_t limit = 0; /* waiting_limit(), which is looked up again only when it is passed */

	for (;;) {
		struct raw_record record;
		enum read_status status;

		TRY(raw_reader_next(decoder->reader, &record, &status));
		if (UNLIKELY(status != READ_OK))
			return take_status(decoder, status);
		if (UNLIKELY(decoder->observe) &&
		    !decoder->observe(decoder->observer, decoder->header, &record))
			continue;
		if (UNLIKELY(record.type != PERF_RECORD_SAMPLE) &&
		    !keep_unless_late(decoder, &record))
			continue;
		if (is_sorted_by_time(&record)) {
			if (!decoder->header->events.count)
				return refuse_undeclared(&record);
			order_add(decoder->order, &record, !decoder->observe);
		} else if (record.type == RAW_FINISHED_ROUND &&
			   !raw_reader_is_directory(decoder->reader)) {
			finish_round(decoder);
			return NULL;
		} else if (record.type != RAW_EXTRA) {
			skip_record(decoder, &record);
		} else if (take_extra(decoder, &record)) {
			return NULL;
		}
		if (LIKELY(!order_exceeds(decoder->order, limit, ORDER_RUNS_MAX)))
			continue;
		limit = waiting_limit(decoder);
		if (order_exceeds(decoder->order, limit, ORDER_RUNS_MAX)) {
			decoder->due.size = limit / 2;
			decoder->due.runs = ORDER_RUNS_MAX / 2;
			return NULL;
		}
	}
}

/* Gives the catalog the host and the events as they are now, and has them delivered next. */
static void describe(struct decoder *decoder)
{
	struct raw_header *header = decoder->header;

	describe_recording(header, &decoder->input->status, &decoder->machine->catalog);
	sample_decoder_learn_events(decoder->samples);
	vec_each(event, &header->events)
		if (!decoder->deferred && attr_flag(&event->attr, ATTR_DEFER_CALLCHAIN))
			decoder->deferred = deferred_chains_create(header);
	decoder->is_host_changed = false;
	decoder->described_revision = header->revision;
	decoder->next_definition = 1;
}

static NEVER_INLINE void refill(struct decoder *decoder)
{
	decoder->due = nothing_due;
	struct error *error = read_round(decoder);

	if (error)
		stop(decoder, error);
	if (decoder->late)
		add_late_names(decoder);
	order_close_run(decoder->order);
	/* A pipe describes itself piece by piece, so this waits until something needs it. */
	if ((decoder->is_host_changed ||
	     decoder->header->revision != decoder->described_revision) &&
	    (decoder->due.time || order_has_due(decoder->order, &decoder->due)))
		describe(decoder);
}

static void next_definition(struct decoder *decoder, struct item *item)
{
	uint32_t event = decoder->next_definition++ - 1;

	*item = (struct item){ event ? ITEM_EVENT : ITEM_HOST, .id = event ?: RAW_HOST };
	if (event == decoder->header->events.count)
		decoder->next_definition = 0;
}

/* Tells a task from the earlier ones with its tid, whose counters it does not continue. */
static uint64_t task_key(const struct decoder *decoder, int32_t tid)
{
	const struct task *task = machine_find_task(decoder->machine, RAW_HOST, tid);

	return task ? (uint64_t)task->serial << 32 | (uint32_t)tid : 0;
}

static void forget_counters_of_gone_tasks(struct decoder *decoder)
{
	AUTO(map_release) struct map all = decoder->counters.previous;

	decoder->counters.previous = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));)
		if (!entry->b || entry->b == task_key(decoder, (int32_t)entry->b))
			map_put(&decoder->counters.previous, entry->a, entry->b, entry->value);
	decoder->counters.previous_kept = decoder->counters.previous.count;
}

/* A counter's period is what it counted since its last sample. Returns false if that is 0. */
static NEVER_INLINE bool next_counter(struct decoder *decoder, struct item *item)
{
	struct counter_samples *counters = &decoder->counters;
	const struct catalog *catalog = &decoder->machine->catalog;
	const struct sample *original = &counters->original;
	const struct event *sampled = sample_event(catalog, original);
	struct counter_value counter =
		raw_counter(sampled, sample_bytes(original, PART_READ), counters->next++);
	/* An inherited counter counts each thread apart. */
	bool is_inherited = sampled->attr.inherit &&
			    !map_get(&decoder->header->ids_without_task, counter.id, 0);
	uint64_t task = is_inherited ? task_key(decoder, sample_thread(catalog, original)->tid) : 0;
	uint64_t previous = map_get(&counters->previous, counter.id, task) ?: 1;
	bool has_one_event = catalog_event_end(catalog) == 2;
	uint64_t event = has_one_event ? 1 : map_get(&decoder->header->event_by_id, counter.id, 0);

	if (!event || event >= catalog_event_end(catalog) || counter.value == UINT64_MAX)
		return false;
	if (counters->previous.count > 2 * counters->previous_kept + EXITED_TASKS_KEPT)
		forget_counters_of_gone_tasks(decoder);
	map_put(&counters->previous, counter.id, task, counter.value + 1);
	counters->current = *original;
	counters->current.event = event;
	counters->current.period = counter.value + 1 - previous;
	counters->id = counter.id;
	sample_set(&counters->current, PART_ID, bytes_of(&counters->id, sizeof(counters->id)));
	*item = (struct item){ ITEM_SAMPLE, .sample = &counters->current };
	return counters->current.period;
}

static bool refuse_short(struct decoder *decoder, const struct raw_record *record)
{
	stop(decoder,
	     error_new("damaged at byte %lu: a %s record of %zu bytes is too short for its fields",
		       record->offset, raw_type_name(record->type) ?: "zeroed",
		       record->whole.size));
	return false;
}

/* Whether it is certain that no mapping is among the records that a PERF_RECORD_LOST counts. */
static bool is_harmless_loss(struct decoder *decoder, const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);

	if (record->misc & SIDEBAND_MISC_LOSS_HANDLED)
		return false;
	if (!decoder->has_met_loss && input_is_mapped(decoder->input))
		decoder->harmless_losses =
			count_harmless_losses(decoder->header, decoder->input->mapping);
	decoder->has_met_loss = true;
	cursor_u64(&body); /* the event's id */
	uint64_t lost = cursor_u64(&body);

	if (lost > decoder->harmless_losses)
		return false;
	decoder->harmless_losses -= lost;
	return true;
}

static bool next_sideband(struct decoder *decoder, struct raw_record record, int event,
			  struct item *item)
{
	/* The flag also tells the later tools of a pipeline. */
	if (record.type == PERF_RECORD_LOST && is_harmless_loss(decoder, &record))
		record.misc |= SIDEBAND_MISC_LOSS_HANDLED;
	*item = (struct item){ ITEM_SIDEBAND, .sideband = &decoder->sideband };
	return decode_sideband(decoder->header, MAX(event, 0), &record, decoder->machine,
			       decoder->map_times, &decoder->scratch, &decoder->sideband) ||
	       refuse_short(decoder, &record);
}

/* Decodes any record other than a valid sample of the host. Returns false if it makes no item. */
static NEVER_INLINE bool next_other(struct decoder *decoder, const struct raw_record *record,
				    int event, struct item *item)
{
	if (record->type == PERF_RECORD_CALLCHAIN_DEFERRED) /* though no event asked for them */
		return false;
	if (record->type != PERF_RECORD_SAMPLE)
		return next_sideband(decoder, *record, event, item);
	if (event < 0)
		stop(decoder, refuse_undeclared(record));
	else
		decoder->guest_samples++;
	return false;
}

/* Takes the next record that is due. */
static inline bool take_record(struct decoder *decoder, struct raw_record *record)
{
	struct deferred_chains *deferred = decoder->deferred;

	while (LIKELY(!deferred) || !deferred_chains_next(deferred, record)) {
		if (LIKELY(order_take(decoder->order, &decoder->due, record))) {
			if (LIKELY(!deferred) || !deferred_chains_take(deferred, record))
				return true;
		} else if (!deferred || !decoder->is_at_end || !deferred_chains_give_up(deferred)) {
			return false;
		}
	}
	return true;
}

/* The time before which everything has been delivered. */
static uint64_t delivered_until(const struct decoder *decoder)
{
	return MIN(decoder->due.time,
		   decoder->deferred ? deferred_chains_earliest(decoder->deferred) : NO_TIME);
}

/* Returns false if the record makes no item by itself. */
static inline bool decode_record(struct decoder *decoder, const struct raw_record *record,
				 struct item *item)
{
	int event = raw_header_event_of(decoder->header, record);

	if (UNLIKELY(record->type != PERF_RECORD_SAMPLE || event < 0 ||
		     (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) >=
			     PERF_RECORD_MISC_GUEST_KERNEL))
		return next_other(decoder, record, event, item);
	item->kind = ITEM_SAMPLE;
	item->sample = decode_sample(decoder->samples, event + 1, record);
	if (UNLIKELY(!item->sample))
		return refuse_short(decoder, record);
	if (LIKELY(!sample_has(item->sample, PART_READ)))
		return true;
	decoder->counters.original = *item->sample;
	decoder->counters.next = 0;
	decoder->counters.count = raw_counter_count(&decoder->header->events.items[event],
						    item->sample->parts[PART_READ]);
	return false;
}

static void report_distrusted(struct decoder *decoder)
{
	const struct strings *names = &decoder->machine->distrusted_libraries;
	AUTO(buffer_release) struct buffer list = {};

	for (uint32_t id = 1; id <= MIN(names->list.count, DISTRUSTED_LIBRARIES_KEPT - 1); id++)
		buffer_printf(&list, "%s%s", id > 1 ? ", " : "", strings_get(names, id));
	if (list.size)
		report_notice(
			decoder->report,
			"samples in %s%s are [unknown] after perf lost records, as other code may have "
			"been mapped there: if the program unloads no libraries, use %s --trust-mappings",
			buffer_string(&list),
			names->list.count == DISTRUSTED_LIBRARIES_KEPT ? " and others" : "",
			decoder->report->tool);
}

static struct error *finish(struct decoder *decoder, struct item *item)
{
	report_distrusted(decoder);
	if (decoder->guest_samples)
		report_notice(decoder->report,
			      "left out %lu samples of virtual machines' guests, as perf does",
			      decoder->guest_samples);
	item->kind = ITEM_END;
	return TAKE(decoder->error);
}

static NEVER_INLINE struct error *next_item(struct decoder *decoder, struct item *item)
{
	for (;;) {
		struct raw_record record;

		if (UNLIKELY(decoder->next_definition)) {
			next_definition(decoder, item);
			return NULL;
		}
		if (UNLIKELY(decoder_holds_ids(decoder))) {
			if (next_counter(decoder, item))
				return NULL;
		} else if (LIKELY(take_record(decoder, &record))) {
			if (LIKELY(decode_record(decoder, &record, item)))
				return NULL;
		} else if (decoder->is_at_end) {
			return finish(decoder, item);
		} else if (delivered_until(decoder) > decoder->watermark) {
			decoder->watermark = delivered_until(decoder);
			*item = (struct item){ ITEM_WATERMARK, .time = decoder->watermark };
			return NULL;
		} else if (decoder->is_idle) {
			decoder->is_idle = false;
			item->kind = ITEM_IDLE;
			return NULL;
		} else {
			refill(decoder);
		}
	}
}

struct error *decoder_next(struct decoder *decoder, struct item *item)
{
	if (UNLIKELY(decoder->next_definition || decoder_holds_ids(decoder) || decoder->deferred))
		return next_item(decoder, item);
	struct bytes record = order_peek_sample(decoder->order, &decoder->due);
	struct sample *sample =
		LIKELY(record.size) ? decode_usual_sample(decoder->samples, decoder->header, record)
				    : NULL;

	if (UNLIKELY(!sample))
		return next_item(decoder, item);
	item->kind = ITEM_SAMPLE;
	item->sample = sample;
	order_take_sample(decoder->order, record);
	return NULL;
}
