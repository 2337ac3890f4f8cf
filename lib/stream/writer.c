#include "stream/writer.h"

enum {
	BATCH_SIZE = 120 * KIB
};

void stream_writer_init(struct stream_writer *writer, struct output *output)
{
	*writer = (struct stream_writer){ .output = output,
					  .definitions_limit = STREAM_DEFINITIONS_MAX / 8 };
	buffer_add_string(&output->buffer, STREAM_MAGIC);
	buffer_add_u32(&output->buffer, STREAM_VERSION);
}

void stream_writer_release(struct stream_writer *writer)
{
	vec_each(origin, &writer->origins)
		for (int table = 0; table < STREAM_TABLES; table++)
			vec_release(&origin->ids[table]);
	vec_release(&writer->origins);
	buffer_release(&writer->batch);
	for (size_t i = 0; i < COUNT_OF(writer->scratch); i++)
		buffer_release(&writer->scratch[i]);
}

/* Goes ahead of the samples that are still in the batch, which is right for a definition. */
static void add_record(struct stream_writer *writer, enum stream_type type, struct bytes body)
{
	buffer_add(&writer->output->buffer, &(struct stream_record_head){ type, body.size },
		   sizeof(struct stream_record_head));
	buffer_add_bytes(&writer->output->buffer, body);
}

static void close_batch(struct stream_writer *writer)
{
	if (writer->batch.size)
		add_record(writer, STREAM_SAMPLES, buffer_bytes(&writer->batch));
	writer->batch.size = 0;
}

static void add_record_in_order(struct stream_writer *writer, enum stream_type type,
				struct bytes body)
{
	close_batch(writer);
	add_record(writer, type, body);
}

static uint32_t define(struct stream_writer *writer, enum stream_type table, uint32_t id);

static inline uint32_t stream_id(struct stream_writer *writer, enum stream_type table, uint32_t id)
{
	const u32_vec *ids = &writer->origin->ids[table];

	return LIKELY(id < ids->count && ids->items[id]) ? ids->items[id]
							 : define(writer, table, id);
}

static uint32_t translate(void *writer, enum stream_type table, uint32_t id)
{
	return stream_id(writer, table, id);
}

static struct codec begin(struct stream_writer *writer, enum stream_type type)
{
	struct buffer *scratch = &writer->scratch[MIN(type, STREAM_TABLES)];

	scratch->size = 0;
	return (struct codec){ .out = scratch, .translate = translate, .owner = writer };
}

/* Writes an entry of the catalog. A host or an event that was written before keeps its id. */
static uint32_t define(struct stream_writer *writer, enum stream_type table, uint32_t id)
{
	const struct catalog *catalog = writer->origin->catalog;
	struct codec codec = begin(writer, table);

	if (!id)
		return 0;
	uint32_t number = *vec_slot(&writer->origin->ids[table], id) ?: ++writer->counts[table];

	writer->origin->ids[table].items[id] = number;
	if (table == STREAM_HOST)
		code_host(&codec, &number, &catalog->hosts.items[id]);
	else if (table == STREAM_EVENT)
		code_event(&codec, &number, &catalog->events.items[id]);
	else if (table == STREAM_STRING)
		buffer_add_bytes(codec.out, strings_bytes(&catalog->strings, id));
	else if (table == STREAM_THREAD)
		code_thread(&codec, &catalog->threads.items[id]);
	else if (table == STREAM_MODULE)
		code_module(&codec, catalog->modules.items[id]);
	else if (table == STREAM_SYMBOL)
		code_symbol(&codec, &catalog->symbols.items[id]);
	else if (table == STREAM_LOCATION)
		code_location(&codec, &catalog->locations.items[id]);
	else
		code_site(&codec, &catalog->sites.items[id],
			  catalog->sites.items[id].inline_count
				  ? catalog->inlines.items + catalog->sites.items[id].first_inline
				  : NULL);
	add_record(writer, table, buffer_bytes(codec.out));
	writer->definitions++;
	writer->definition_bytes += codec.out->size;
	return number;
}

static void forget_ids(struct stream_origin *origin)
{
	for (int table = STREAM_STRING; table < STREAM_TABLES; table++)
		origin->ids[table].count = 0;
}

static void reset(struct stream_writer *writer)
{
	add_record_in_order(writer, STREAM_RESET, bytes_of(NULL, 0));
	vec_each(origin, &writer->origins)
		forget_ids(origin);
	for (int table = STREAM_STRING; table < STREAM_TABLES; table++)
		writer->counts[table] = 0;
	writer->definitions = writer->definition_bytes = 0;
}

static void add_part(struct stream_writer *writer, const struct sample *sample,
		     enum sample_part part)
{
	struct bytes bytes = sample->parts[part];

	buffer_add_u32(&writer->batch, bytes.size << STREAM_PART_SHIFT | part);
	if (part >= LOCATION_PARTS) {
		buffer_add_bytes(&writer->batch, bytes);
		return;
	}
	struct ids ids = sample_ids(sample, part);
	char *out = buffer_extend(&writer->batch, bytes.size);

	for (size_t i = 0; i < ids.count; i++) {
		uint32_t id = stream_id(writer, STREAM_LOCATION, ids.items[i]);

		memcpy(out + i * sizeof(id), &id, sizeof(id));
	}
}

static struct error *put_sample(struct stream_writer *writer, const struct sample *sample)
{
	struct stream_sample_head head = {
		.thread = stream_id(writer, STREAM_THREAD, sample->thread),
		.location = stream_id(writer, STREAM_LOCATION, sample->location),
		.event = stream_id(writer, STREAM_EVENT, sample->event),
		.cpu = (int16_t)sample->cpu,
		.time = sample->time,
		.period = sample->period,
	};
	size_t start = writer->batch.size;

	buffer_extend(&writer->batch, sizeof(head));
	for (uint32_t left = sample->present; left; left &= left - 1)
		add_part(writer, sample, __builtin_ctz(left));
	head.size = writer->batch.size - start;
	memcpy(writer->batch.data + start, &head, sizeof(head));
	if (LIKELY(writer->batch.size < BATCH_SIZE))
		return NULL;
	close_batch(writer);
	return output_flush(writer->output);
}

static void choose_origin(struct stream_writer *writer, const struct catalog *catalog)
{
	vec_each(origin, &writer->origins) {
		writer->origin = origin;
		if (origin->catalog == catalog)
			return;
	}
	writer->origin = vec_add(&writer->origins);
	writer->origin->catalog = catalog;
}

static struct error *put_other(struct stream_writer *writer, const struct item *item)
{
	struct codec codec = begin(writer, STREAM_NOTE);

	switch (item->kind) {
	case ITEM_NOTE:
		code_note(&codec, item->note);
		add_record_in_order(writer, STREAM_NOTE, buffer_bytes(codec.out));
		break;
	case ITEM_HOST:
	case ITEM_EVENT:
		close_batch(writer);
		define(writer, item->kind == ITEM_HOST ? STREAM_HOST : STREAM_EVENT, item->id);
		if (writer->counts[STREAM_EVENT] > EVENTS_MAX)
			return error_new("the inputs have more than the limit of %d events",
					 EVENTS_MAX);
		break;
	case ITEM_TEXT:
		for (struct cursor text = cursor_of(item->text, false); cursor_left(&text);)
			add_record_in_order(writer, STREAM_TEXT,
					    cursor_bytes(&text, MIN(cursor_left(&text), MIB)));
		break;
	case ITEM_WATERMARK:
		add_record_in_order(writer, STREAM_WATERMARK,
				    bytes_of(&item->time, sizeof(item->time)));
		break;
	case ITEM_RESET:
		forget_ids(writer->origin);
		break;
	case ITEM_IDLE:
		close_batch(writer);
		return output_flush(writer->output);
	default:
		break;
	}
	return output_drain(writer->output);
}

struct error *stream_writer_put(struct stream_writer *writer, const struct catalog *catalog,
				const struct item *item)
{
	if (UNLIKELY(!writer->origin || writer->origin->catalog != catalog))
		choose_origin(writer, catalog);
	if (UNLIKELY(writer->definitions > writer->definitions_limit ||
		     writer->definition_bytes > STREAM_DEFINITION_BYTES_MAX / 8))
		reset(writer);
	return LIKELY(item->kind == ITEM_SAMPLE) ? put_sample(writer, item->sample)
						 : put_other(writer, item);
}

void stream_writer_end(struct stream_writer *writer, const char *failure)
{
	add_record_in_order(writer, STREAM_END, bytes_of_string(failure ?: ""));
}
