#include "decode/decoder.h"

#include "decode/host.h"
#include "decode/sideband.h"

struct error *decoder_init(struct decoder *decoder, struct input *input, struct machine *machine,
			   struct report *report)
{
	*decoder = (struct decoder){ .machine = machine,
				     .report = report,
				     .order.header = &decoder->reader.header,
				     .release_down_to = SIZE_MAX,
				     .release_runs = SIZE_MAX,
				     .samples.machine = machine };
	vec_slot(&machine->catalog.hosts, RAW_HOST);
	return raw_reader_init(&decoder->reader, input);
}

void decoder_release(struct decoder *decoder)
{
	order_release(&decoder->order);
	sample_decoder_release(&decoder->samples);
	raw_reader_release(&decoder->reader);
	buffer_release(&decoder->scratch);
	map_release(&decoder->counters.previous);
	map_release(&decoder->noticed);
	error_destroy(decoder->error);
}

/* Stops reading. What was read is still delivered, and then the first error. */
static void stop(struct decoder *decoder, struct error *error)
{
	decoder->error = error_first(decoder->error, error);
	decoder->is_at_end = true;
	decoder->release_until = NO_TIME;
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

/* Takes one of pfx-record's own records. True if it releases others. */
static bool take_extra(struct decoder *decoder, const struct raw_record *record)
{
	struct host *host = catalog_host(&decoder->machine->catalog, RAW_HOST);
	struct cursor body;

	switch (raw_extra_kind(record, &body)) {
	case EXTRA_START:
		string_replace(&host->boot_id, cursor_string(&body));
		decoder->awaits_end_mark = true;
		decoder->reader.header.revision++;
		break;
	case EXTRA_VDSO:
		if (host->vdso.size < MIB)
			buffer_add_bytes(&host->vdso, cursor_bytes(&body, cursor_u32(&body)));
		decoder->reader.header.revision++;
		break;
	case EXTRA_KERNEL_SYMBOL:
		add_kernel_symbol(decoder->machine, body);
		break;
	case EXTRA_WATERMARK:
		decoder->release_until = cursor_u64(&body);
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
	struct cursor cpus = raw_header_feature(&decoder->reader.header, FEATURE_NRCPUS);
	size_t count = cursor_u32(&cpus);

	return decoder->has_rounds ? ORDER_SIZE_MAX
				   : MIN(MAX(count, 2) * ORDER_SIZE_PER_CPU, ORDER_SIZE_MAX);
}

static struct error *refuse_undeclared(const struct raw_record *record)
{
	return error_new("damaged at byte %lu: a record of an undeclared event", record->offset);
}

/* Reads records until some may be released, or there are no more for now. */
static struct error *read_round(struct decoder *decoder)
{
	struct order *order = &decoder->order;
	size_t limit = 0;

	for (;;) {
		struct raw_record record;
		enum read_status status;

		TRY(raw_reader_next(&decoder->reader, &record, &status));
		if (UNLIKELY(status != READ_OK)) {
			decoder->is_idle = status == READ_IDLE;
			if (status == READ_END && decoder->awaits_end_mark)
				return error_new(
					"cut short at byte %lu: the recorder did not finish",
					decoder->reader.parts.items[0].input->offset);
			if (status == READ_END)
				stop(decoder, NULL);
			return NULL;
		}
		if (UNLIKELY(decoder->observe) &&
		    !decoder->observe(decoder->observer, &decoder->reader.header, &record))
			continue;
		if (LIKELY(record.type == PERF_RECORD_SAMPLE) || sideband_kind_of(&record)) {
			if (!decoder->reader.header.events.count)
				return refuse_undeclared(&record);
			order_add(order, &decoder->reader, &record, !decoder->observe);
		} else if (record.type == RAW_FINISHED_ROUND && decoder->reader.parts.count == 1) {
			/* A buffer that was copied early in this round may have grown since. */
			decoder->release_until = decoder->next_round;
			decoder->next_round = order->latest;
			decoder->has_rounds = true;
			return NULL;
		} else if (record.type != RAW_EXTRA) {
			skip_record(decoder, &record);
		} else if (take_extra(decoder, &record)) {
			return NULL;
		}
		if (UNLIKELY(order->size > limit || order->heap.count > ORDER_RUNS_MAX) &&
		    (order->size > (limit = waiting_limit(decoder)) ||
		     order->heap.count > ORDER_RUNS_MAX)) {
			decoder->release_down_to = limit / 2;
			decoder->release_runs = ORDER_RUNS_MAX / 2;
			return NULL;
		}
	}
}

static inline bool can_release(const struct decoder *decoder)
{
	return order_has_until(&decoder->order, decoder->release_until) ||
	       decoder->order.size > decoder->release_down_to ||
	       decoder->order.heap.count > decoder->release_runs;
}

static NEVER_INLINE void refill(struct decoder *decoder)
{
	struct raw_header *header = &decoder->reader.header;

	decoder->release_until = 0;
	decoder->release_down_to = decoder->release_runs = SIZE_MAX;
	struct error *error = read_round(decoder);

	if (error)
		stop(decoder, error);
	order_close_run(&decoder->order);
	/* A pipe describes itself piece by piece, so this waits until something needs it. */
	if (header->revision != decoder->described_revision &&
	    (can_release(decoder) || decoder->release_until)) {
		describe_recording(header, &decoder->reader.parts.items[0].input->status,
				   &decoder->machine->catalog);
		sample_decoder_learn_events(&decoder->samples);
		decoder->described_revision = header->revision;
		decoder->next_definition = 1;
	}
}

static void next_definition(struct decoder *decoder, struct item *item)
{
	uint32_t event = decoder->next_definition++ - 1;

	*item = (struct item){ event ? ITEM_EVENT : ITEM_HOST, .id = event ?: RAW_HOST };
	if (event == decoder->reader.header.events.count)
		decoder->next_definition = 0;
}

/* A counter's sample has what it counted since its last one as its period. None if nothing. */
static NEVER_INLINE bool next_counter(struct decoder *decoder, struct item *item)
{
	__auto_type counters = &decoder->counters;
	const struct catalog *catalog = &decoder->machine->catalog;
	const struct sample *original = &counters->original;
	const struct event *sampled = sample_event(catalog, original);
	struct counter_value counter =
		raw_counter(sampled, sample_bytes(original, PART_READ), counters->next++);
	/* An inherited counter counts each thread apart. */
	bool is_inherited = sampled->attr.inherit &&
			    !map_get(&decoder->reader.header.ids_without_task, counter.id, 0);
	uint64_t tid = is_inherited ? sample_thread(catalog, original)->tid : 0;
	uint64_t previous = map_get(&counters->previous, counter.id, tid) ?: 1;
	uint64_t event = catalog_event_end(catalog) == 2
				 ? 1
				 : map_get(&decoder->reader.header.event_by_id, counter.id, 0);

	if (!event || event >= catalog_event_end(catalog) || counter.value == UINT64_MAX)
		return false;
	map_put(&counters->previous, counter.id, tid, counter.value + 1);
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
	     error_new("damaged at byte %lu: a record is too short for its kind", record->offset));
	return false;
}

/* Takes a record that is no sample of this host's own. False if it makes no item. */
static NEVER_INLINE bool next_other(struct decoder *decoder, struct raw_record record, int event,
				    struct item *item)
{
	if (record.type != PERF_RECORD_SAMPLE) {
		*item = (struct item){ ITEM_SIDEBAND, .sideband = &decoder->sideband };
		return decode_sideband(&decoder->reader.header, MAX(event, 0), &record,
				       decoder->machine, &decoder->scratch, &decoder->sideband) ||
		       refuse_short(decoder, &record);
	}
	if (event < 0)
		stop(decoder, refuse_undeclared(&record));
	else
		decoder->guest_samples++;
	return false;
}

/* False if the earliest record makes no item by itself. */
static inline bool next_record(struct decoder *decoder, struct item *item)
{
	struct raw_record record;

	order_take(&decoder->order, &record);
	int event = raw_header_event_of(&decoder->reader.header, &record);

	if (UNLIKELY(record.type != PERF_RECORD_SAMPLE || event < 0 ||
		     (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) >=
			     PERF_RECORD_MISC_GUEST_KERNEL))
		return next_other(decoder, record, event, item);
	item->kind = ITEM_SAMPLE;
	item->sample = decode_sample(&decoder->samples, event + 1, &record);
	if (UNLIKELY(!item->sample))
		return refuse_short(decoder, &record);
	if (LIKELY(!sample_has(item->sample, PART_READ)))
		return true;
	decoder->counters.original = *item->sample;
	decoder->counters.next = 0;
	decoder->counters.count = raw_counter_count(&decoder->reader.header.events.items[event],
						    item->sample->parts[PART_READ]);
	return false;
}

static struct error *finish(struct decoder *decoder, struct item *item)
{
	if (decoder->guest_samples)
		report_notice(decoder->report,
			      "left out %lu samples of virtual machines' guests, as perf does",
			      decoder->guest_samples);
	item->kind = ITEM_END;
	return TAKE(decoder->error);
}

struct error *decoder_next(struct decoder *decoder, struct item *item)
{
	for (;;) {
		if (UNLIKELY(decoder->next_definition)) {
			next_definition(decoder, item);
			return NULL;
		}
		if (UNLIKELY(decoder->counters.next < decoder->counters.count)) {
			if (next_counter(decoder, item))
				return NULL;
		} else if (LIKELY(can_release(decoder))) {
			if (LIKELY(next_record(decoder, item)))
				return NULL;
		} else if (decoder->is_at_end) {
			return finish(decoder, item);
		} else if (decoder->release_until > decoder->watermark) {
			decoder->watermark = decoder->release_until;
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
