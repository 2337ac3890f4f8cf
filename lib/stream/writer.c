#include "stream/writer.h"

#include "stream/trace_fields.h"

enum { BATCH_SIZE = 120 * KIB };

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
	map_release(&writer->origin_numbers);
	vec_release(&writer->locations);
	buffer_release(&writer->queue);
	for (size_t i = 0; i < COUNT_OF(writer->scratch); i++)
		buffer_release(&writer->scratch[i]);
}

static void add_record(struct buffer *out, enum stream_type type, struct bytes body)
{
	buffer_add(out, &(struct stream_record_head){ type, body.size },
		   sizeof(struct stream_record_head));
	buffer_add_bytes(out, body);
}

static void close_batch(struct stream_writer *writer)
{
	if (!writer->batch)
		return;
	size_t start = writer->batch - 1;
	struct stream_record_head head = { STREAM_SAMPLES,
					   writer->queue.size - start - sizeof(head) };

	memcpy(writer->queue.data + start, &head, sizeof(head));
	writer->batch = 0;
}

static void enqueue(struct stream_writer *writer, enum stream_type type, struct bytes body)
{
	close_batch(writer);
	add_record(&writer->queue, type, body);
}

static uint32_t first_use(struct stream_writer *writer, enum stream_type table, uint32_t id);

static inline uint32_t stream_id(struct stream_writer *writer, const struct stream_origin *origin,
				 enum stream_type table, uint32_t id)
{
	const u32_vec *ids = &origin->ids[table];

	return LIKELY(id < ids->count && ids->items[id]) ? ids->items[id]
							 : first_use(writer, table, id);
}

static struct stream_origin *origin_of(const struct stream_writer *writer)
{
	return &writer->origins.items[writer->origin];
}

static uint32_t translate(void *writer, enum stream_type table, uint32_t id)
{
	return stream_id(writer, origin_of(writer), table, id);
}

static struct codec begin(struct stream_writer *writer, enum stream_type type)
{
	struct buffer *scratch = &writer->scratch[MIN(type, STREAM_TABLES)];

	scratch->size = 0;
	return (struct codec){ .out = scratch, .translate = translate, .owner = writer };
}

/* Writes an entry of the catalog, which has its id in the stream. */
static void define(struct stream_writer *writer, enum stream_type table, uint32_t id)
{
	const struct catalog *catalog = origin_of(writer)->catalog;
	uint32_t number = origin_of(writer)->ids[table].items[id];
	struct codec codec = begin(writer, table);

	if (table == STREAM_HOST)
		code_host(&codec, &number, catalog_host(catalog, id));
	else if (table == STREAM_EVENT)
		code_event(&codec, &number, catalog_event(catalog, id));
	else if (table == STREAM_STRING)
		buffer_add_bytes(codec.out, strings_bytes(&catalog->strings, id));
	else if (table == STREAM_THREAD)
		code_thread(&codec, catalog_thread(catalog, id));
	else if (table == STREAM_MODULE)
		code_module(&codec, catalog_module(catalog, id));
	else if (table == STREAM_SYMBOL)
		code_symbol(&codec, catalog_symbol(catalog, id));
	else if (table == STREAM_LOCATION)
		code_location(&codec, catalog_location(catalog, id));
	else
		code_site(&codec, catalog_site(catalog, id),
			  catalog_site(catalog, id)->inline_count
				  ? catalog->inlines.items + catalog_site(catalog, id)->first_inline
				  : NULL);
	if (table == STREAM_EVENT)
		stream_add_trace_fields(catalog, id, codec.out);
	add_record(&writer->output->buffer, table, buffer_bytes(codec.out));
	writer->definitions++;
	writer->definition_bytes += codec.out->size;
}

static uint32_t first_use(struct stream_writer *writer, enum stream_type table, uint32_t id)
{
	if (!id)
		return 0;
	uint32_t number = *vec_slot(&origin_of(writer)->ids[table], id) = ++writer->counts[table];

	if (table == STREAM_LOCATION)
		vec_push(&writer->locations, (struct queued_location){ writer->origin, id });
	else
		define(writer, table, id);
	return number;
}

static void define_locations(struct stream_writer *writer)
{
	size_t current = writer->origin;

	vec_each(location, &writer->locations) {
		writer->origin = location->origin;
		define(writer, STREAM_LOCATION, location->id);
	}
	writer->locations.count = 0;
	writer->origin = current;
}

static void forget_ids(struct stream_origin *origin)
{
	for (int table = STREAM_STRING; table < STREAM_TABLES; table++)
		origin->ids[table].count = 0;
}

struct error *stream_writer_flush(struct stream_writer *writer)
{
	define_locations(writer);
	close_batch(writer);
	if (writer->definitions > writer->definitions_limit ||
	    writer->definition_bytes > STREAM_DEFINITION_BYTES_MAX / 8) {
		enqueue(writer, STREAM_RESET, bytes_of(NULL, 0));
		vec_each(origin, &writer->origins)
			forget_ids(origin);
		for (int table = STREAM_STRING; table < STREAM_TABLES; table++)
			writer->counts[table] = 0;
		writer->definitions = writer->definition_bytes = 0;
	}
	struct bytes queued = buffer_bytes(&writer->queue);

	writer->queue.size = 0;
	return output_flush_with(writer->output, queued);
}

static inline void add_part(struct stream_writer *writer, const struct stream_origin *origin,
			    const struct sample *sample, enum sample_part part)
{
	struct bytes bytes = sample->parts[part];

	buffer_add_u32(&writer->queue, bytes.size << STREAM_PART_SHIFT | part);
	if (part >= LOCATION_PARTS) {
		buffer_add_bytes(&writer->queue, bytes);
		return;
	}
	struct ids ids = sample_ids(sample, part);
	char *out = buffer_extend(&writer->queue, bytes.size);

	for (size_t i = 0; i < ids.count; i++) {
		uint32_t id = stream_id(writer, origin, STREAM_LOCATION, ids.items[i]);

		memcpy(out + i * sizeof(id), &id, sizeof(id));
	}
}

static inline void put_sample(struct stream_writer *writer, const struct sample *sample)
{
	const struct stream_origin *origin = origin_of(writer);

	if (UNLIKELY(!writer->batch || writer->queue.size - writer->batch > BATCH_SIZE)) {
		close_batch(writer);
		writer->batch = writer->queue.size + 1;
		buffer_extend(&writer->queue, sizeof(struct stream_record_head));
	}
	size_t start = writer->queue.size;

	buffer_extend(&writer->queue, sizeof(struct stream_sample_head));
	for (uint32_t left = sample->present; left; left &= left - 1)
		add_part(writer, origin, sample, __builtin_ctz(left));
	struct stream_sample_head *head = (void *)(writer->queue.data + start);

	head->size = writer->queue.size - start;
	head->thread = stream_id(writer, origin, STREAM_THREAD, sample->thread);
	head->location = stream_id(writer, origin, STREAM_LOCATION, sample->location);
	head->event = stream_id(writer, origin, STREAM_EVENT, sample->event);
	head->cpu = (int16_t)sample->cpu;
	head->time = sample->time;
	head->period = sample->period;
}

static NEVER_INLINE void choose_origin(struct stream_writer *writer, const struct catalog *catalog)
{
	size_t number = map_get(&writer->origin_numbers, (uintptr_t)catalog, 0);

	if (!number) {
		vec_add(&writer->origins)->catalog = catalog;
		number = writer->origins.count;
		map_put(&writer->origin_numbers, (uintptr_t)catalog, 0, number);
	}
	writer->origin = number - 1;
}

/* A host or an event that was written before keeps its id. */
static struct error *put_description(struct stream_writer *writer, enum stream_type table,
				     uint32_t id)
{
	if (writer->queue.size)
		TRY(stream_writer_flush(writer));
	if (*vec_slot(&origin_of(writer)->ids[table], id))
		define(writer, table, id);
	else if (first_use(writer, table, id) > EVENTS_MAX)
		return error_new("the inputs have more than the limit of %d events", EVENTS_MAX);
	return NULL;
}

static NEVER_INLINE struct error *put_other(struct stream_writer *writer, const struct item *item)
{
	struct codec codec = begin(writer, STREAM_SIDEBAND);

	switch (item->kind) {
	case ITEM_SIDEBAND:
		code_sideband(&codec, item->sideband);
		enqueue(writer, STREAM_SIDEBAND, buffer_bytes(codec.out));
		return NULL;
	case ITEM_HOST:
	case ITEM_EVENT:
		return put_description(writer, item->kind == ITEM_HOST ? STREAM_HOST : STREAM_EVENT,
				       item->id);
	case ITEM_TEXT:
		for (struct cursor text = cursor_of(item->text, false); cursor_left(&text);)
			enqueue(writer, STREAM_TEXT,
				cursor_bytes(&text, MIN(cursor_left(&text), MIB)));
		return NULL;
	case ITEM_WATERMARK:
		enqueue(writer, STREAM_WATERMARK, bytes_of(&item->time, sizeof(item->time)));
		return NULL;
	case ITEM_RESET:
		define_locations(writer);
		forget_ids(origin_of(writer));
		return NULL;
	default:
		return stream_writer_flush(writer);
	}
}

struct error *stream_writer_put(struct stream_writer *writer, const struct catalog *catalog,
				const struct item *item)
{
	if (UNLIKELY(!writer->origins.count || origin_of(writer)->catalog != catalog))
		choose_origin(writer, catalog);
	if (LIKELY(item->kind == ITEM_SAMPLE))
		put_sample(writer, item->sample);
	else
		TRY(put_other(writer, item));
	return UNLIKELY(writer->queue.size >= BATCH_SIZE) && !writer->is_holding
		       ? stream_writer_flush(writer)
		       : NULL;
}

void stream_writer_put_private(struct stream_writer *writer, struct bytes body)
{
	enqueue(writer, STREAM_PRIVATE, body);
}

struct error *stream_writer_end(struct stream_writer *writer, const char *failure)
{
	TRY(stream_writer_flush(writer));
	add_record(&writer->output->buffer, STREAM_END, bytes_of_string(failure ?: ""));
	return NULL;
}
