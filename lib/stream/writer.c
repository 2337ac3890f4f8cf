#include "stream/writer.h"

#include "machine/id_table.h"
#include "stream/trace_fields.h"

/* A block is written once it has this size, while it is still in the CPU's cache. */
enum { BLOCK_SIZE = 120 * KIB };

enum { BYTES_PER_DEFINITION = STREAM_DEFINITION_BYTES_MAX / STREAM_DEFINITIONS_MAX };

/* The stream's ids for the entries of one catalog. They are 0 until the entries are defined. */
struct origin {
	const struct catalog *catalog;
	u32_vec lasting_ids[STREAM_STRING]; /* of hosts and events */
	u32_table ids[STREAM_TABLES];	    /* of the others */
};

struct stream_writer {
	struct output *output;
	VEC(struct origin) origins;
	struct map origin_numbers; /* by catalog: an index in `origins`, plus one */
	struct origin *origin;	   /* of the item being written */

	uint32_t counts[STREAM_TABLES];	      /* the last id in each of the stream's tables */
	size_t definitions, definition_bytes; /* since the last reset record */
	size_t definitions_limit;
	uint64_t resets;
	/* A record's body waits here while the entries that it uses are defined. */
	struct buffer scratch[STREAM_TABLES + 1];

	/*
	 * Two blocks are filled at once, and the first is written first. Each starts with room for
	 * its checksum record.
	 */
	struct buffer definition_block, item_block;
	size_t batch;	   /* where item_block's last record starts, if it holds samples, or 0 */
	uint32_t checksum; /* of the blocks so far */
	bool has_started;
};

struct stream_writer *stream_writer_create(struct output *output)
{
	struct stream_writer *writer = xcalloc(1, sizeof(*writer));

	writer->output = output;
	writer->definitions_limit = STREAM_DEFINITIONS_MAX / 8;
	buffer_extend(&writer->definition_block, sizeof(struct stream_checksum));
	buffer_extend(&writer->item_block, sizeof(struct stream_checksum));
	return writer;
}

static void release_ids(struct origin *origin)
{
	for (size_t table = 0; table < COUNT_OF(origin->ids); table++)
		id_table_release(&origin->ids[table]);
}

void stream_writer_destroy(struct stream_writer *writer)
{
	if (!writer)
		return;
	vec_each(origin, &writer->origins) {
		for (size_t table = 0; table < COUNT_OF(origin->lasting_ids); table++)
			vec_release(&origin->lasting_ids[table]);
		release_ids(origin);
	}
	vec_release(&writer->origins);
	map_release(&writer->origin_numbers);
	buffer_release(&writer->definition_block);
	buffer_release(&writer->item_block);
	for (size_t i = 0; i < COUNT_OF(writer->scratch); i++)
		buffer_release(&writer->scratch[i]);
	free(writer);
}

void stream_writer_limit_definitions(struct stream_writer *writer, size_t count)
{
	writer->definitions_limit = count;
}

static bool is_empty(const struct buffer *block)
{
	return block->size == sizeof(struct stream_checksum);
}

/* Empties a block, and returns the bytes to write for it. They last until it is added to. */
static struct bytes seal(struct stream_writer *writer, struct buffer *block)
{
	struct bytes whole = buffer_bytes(block);
	struct stream_checksum record = {
		.head = { .type = STREAM_CHECKSUM, .size = sizeof(record.block) },
		.block = checksum_block(&writer->checksum, bytes_of(whole.data + sizeof(record),
								    whole.size - sizeof(record))),
	};

	if (is_empty(block))
		return bytes_of(NULL, 0);
	if (!writer->has_started) {
		buffer_add_string(&writer->output->buffer, STREAM_MAGIC);
		buffer_add_u32(&writer->output->buffer, STREAM_VERSION);
		writer->has_started = true;
	}
	memcpy(block->data, &record, sizeof(record));
	block->size = sizeof(record);
	return whole;
}

static void seal_definitions(struct stream_writer *writer)
{
	struct bytes sealed = seal(writer, &writer->definition_block);

	buffer_add_bytes(&writer->output->buffer, sealed);
}

static ALWAYS_INLINE void add_record(struct buffer *block, enum stream_type type, struct bytes body)
{
	buffer_add(block, &(struct stream_record_head){ .type = type, .size = body.size },
		   sizeof(struct stream_record_head));
	buffer_add_bytes(block, body);
}

static void close_batch(struct stream_writer *writer)
{
	if (!writer->batch)
		return;
	struct stream_record_head head = {
		.type = STREAM_SAMPLES,
		.size = writer->item_block.size - writer->batch - sizeof(head),
	};

	memcpy(writer->item_block.data + writer->batch, &head, sizeof(head));
	writer->batch = 0;
}

static void add_item_record(struct stream_writer *writer, enum stream_type type, struct bytes body)
{
	close_batch(writer);
	add_record(&writer->item_block, type, body);
}

static uint32_t first_use(struct stream_writer *writer, enum stream_type table, uint32_t id);

/* The stream's id for one of the catalog's, or 0 if that is not defined yet. */
static ALWAYS_INLINE uint32_t known_id(const struct origin *origin, enum stream_type table,
				       uint32_t id)
{
	if (table >= STREAM_STRING)
		return id_table_get(&origin->ids[table], origin->catalog, id);
	return id < origin->lasting_ids[table].count ? origin->lasting_ids[table].items[id] : 0;
}

static uint32_t translate(void *owner, enum stream_type table, uint32_t id)
{
	struct stream_writer *writer = owner;

	return known_id(writer->origin, table, id) ?: first_use(writer, table, id);
}

static struct codec begin(struct stream_writer *writer, enum stream_type type)
{
	struct buffer *scratch = &writer->scratch[MIN(type, STREAM_TABLES)];

	scratch->size = 0;
	return (struct codec){ .out = scratch, .translate = translate, .owner = writer };
}

static void code_catalog_site(struct codec *codec, const struct catalog *catalog, uint32_t id)
{
	struct site *site = catalog_site(catalog, id);

	code_site(codec, site,
		  site->inline_count ? (struct inline_frame *)site_inline(catalog, site, 0) : NULL);
}

/* Writes the catalog's entry `id`, which is `number` in the stream. */
static ALWAYS_INLINE void define(struct stream_writer *writer, enum stream_type table, uint32_t id,
				 uint32_t number)
{
	const struct catalog *catalog = writer->origin->catalog;
	struct codec codec = begin(writer, table);

	if (table == STREAM_HOST)
		code_host(&codec, &number, catalog_host(catalog, id));
	else if (table == STREAM_EVENT)
		code_event(&codec, &number, catalog_event(catalog, id));
	else if (table == STREAM_STRING)
		buffer_add_bytes(codec.out, catalog_bytes(catalog, id));
	else if (table == STREAM_THREAD)
		code_thread(&codec, catalog_thread(catalog, id));
	else if (table == STREAM_MODULE)
		code_module(&codec, catalog_module(catalog, id));
	else if (table == STREAM_SYMBOL)
		code_symbol(&codec, catalog_symbol(catalog, id));
	else if (table == STREAM_LOCATION)
		code_location(&codec, catalog_location(catalog, id));
	else
		code_catalog_site(&codec, catalog, id);
	if (table == STREAM_EVENT)
		stream_add_trace_fields(catalog, id, codec.out);
	add_record(&writer->definition_block, table, buffer_bytes(codec.out));
	writer->definitions++;
	writer->definition_bytes += codec.out->size;
	if (writer->definition_block.size >= BLOCK_SIZE)
		seal_definitions(writer);
}

static ALWAYS_INLINE uint32_t number_and_define(struct stream_writer *writer,
						enum stream_type table, uint32_t id)
{
	struct origin *origin = writer->origin;

	if (!id)
		return 0;
	uint32_t number = ++writer->counts[table];

	if (table >= STREAM_STRING)
		*id_table_slot(&origin->ids[table], origin->catalog, id) = number;
	else
		*vec_slot(&origin->lasting_ids[table], id) = number;
	define(writer, table, id, number);
	return number;
}

/* Locations are by far the most numerous, so they get code of their own. */
static NEVER_INLINE uint32_t first_use(struct stream_writer *writer, enum stream_type table,
				       uint32_t id)
{
	return table == STREAM_LOCATION ? number_and_define(writer, STREAM_LOCATION, id)
					: number_and_define(writer, table, id);
}

static void reset_tables(struct stream_writer *writer)
{
	add_item_record(writer, STREAM_RESET, bytes_of(NULL, 0));
	for (int table = STREAM_STRING; table < STREAM_TABLES; table++) {
		vec_each(origin, &writer->origins)
			id_table_clear(&origin->ids[table]);
		writer->counts[table] = 0;
	}
	writer->definitions = writer->definition_bytes = 0;
	writer->resets++;
}

static NEVER_INLINE struct error *flush(struct stream_writer *writer)
{
	close_batch(writer);
	if (writer->definitions > writer->definitions_limit ||
	    writer->definition_bytes > writer->definitions_limit * BYTES_PER_DEFINITION)
		reset_tables(writer);
	seal_definitions(writer);
	return output_flush_with(writer->output, seal(writer, &writer->item_block));
}

static inline struct error *flush_if_full(struct stream_writer *writer)
{
	return UNLIKELY(writer->item_block.size >= BLOCK_SIZE) ? flush(writer) : NULL;
}

static ALWAYS_INLINE void add_ids(struct stream_writer *writer, enum stream_type table,
				  struct ids ids, struct buffer *block)
{
	const struct origin *origin = writer->origin;
	stream_word *out = buffer_extend(block, ids.count * sizeof(*out));

	for (size_t i = 0; i < ids.count; i++) {
		i = stream_translate_known(&origin->ids[table], origin->catalog, ids.items, out, i,
					   ids.count);
		if (i < ids.count)
			out[i] = translate(writer, table, ids.items[i]);
	}
}

/* Adds the parts of the sample whose head has just been added. */
static NEVER_INLINE void add_parts(struct stream_writer *writer, const struct sample *sample,
				   struct buffer *block)
{
	size_t start = block->size - sizeof(struct stream_sample_head);

	sample_each_part(part, sample, ALL_PARTS) {
		struct bytes bytes = sample->parts[part];
		struct ids ids = { .items = (const uint32_t *)bytes.data,
				   .count = bytes.size / sizeof(uint32_t) };

		if (LIKELY(part != PART_OTHERS))
			buffer_add_u32(block, bytes.size << STREAM_PART_SHIFT | part);
		if (part_is_in(part, PARTS_OF_LOCATIONS))
			add_ids(writer, STREAM_LOCATION, ids, block);
		else if (part_is_in(part, PARTS_OF_IDS))
			add_ids(writer, stream_table_of(part), ids, block);
		else if (bytes.size == sizeof(uint64_t)) /* A fixed size saves a call of memcpy. */
			buffer_add_u64(block, load_u64(bytes.data));
		else
			buffer_add_bytes(block, bytes);
	}
	((struct stream_sample_head *)(block->data + start))->size = block->size - start;
}

/* The block has room for a head. */
static ALWAYS_INLINE void add_sample(struct stream_writer *writer, const struct sample *sample,
				     struct head_ids ids, struct buffer *block)
{
	struct stream_sample_head *head = (void *)(block->data + block->size);

	block->size += sizeof(*head);
	head->size = sizeof(*head);
	head->thread = ids.thread;
	head->location = ids.location;
	head->event = ids.event;
	head->cpu = (int16_t)sample->cpu;
	head->time = sample->time;
	head->period = sample->period;
	if (sample->present)
		add_parts(writer, sample, block);
}

static void translate_sample(struct stream_writer *writer, const struct sample *sample,
			     struct buffer *block)
{
	struct head_ids ids;

	ids.thread = translate(writer, STREAM_THREAD, sample->thread);
	ids.location = translate(writer, STREAM_LOCATION, sample->location);
	ids.event = translate(writer, STREAM_EVENT, sample->event);
	add_sample(writer, sample, ids, block);
}

/* While a batch is open, the block has room for a sample's head. */
static inline void open_batch(struct stream_writer *writer)
{
	if (LIKELY(writer->batch))
		return;
	writer->batch = writer->item_block.size;
	buffer_extend(&writer->item_block, sizeof(struct stream_record_head));
	buffer_room(&writer->item_block, BLOCK_SIZE + sizeof(struct stream_sample_head));
}

/* For a sample that is the first of a batch, or the first to use an id. */
static NEVER_INLINE void add_first_sample(struct stream_writer *writer, const struct sample *sample)
{
	open_batch(writer);
	translate_sample(writer, sample, &writer->item_block);
}

static inline struct error *put_sample(struct stream_writer *writer, const struct sample *sample)
{
	const struct origin *origin = writer->origin;
	const struct head_ids ids = { .event = known_id(origin, STREAM_EVENT, sample->event),
				      .thread = known_id(origin, STREAM_THREAD, sample->thread),
				      .location =
					      known_id(origin, STREAM_LOCATION, sample->location) };

	if (LIKELY(writer->batch && ids.event && ids.thread && ids.location))
		add_sample(writer, sample, ids, &writer->item_block);
	else
		add_first_sample(writer, sample);
	return flush_if_full(writer);
}

/* A host or an event that was written before keeps its id. */
static struct error *put_description(struct stream_writer *writer, enum stream_type table,
				     uint32_t id)
{
	uint32_t number = *vec_slot(&writer->origin->lasting_ids[table], id);

	if (!is_empty(&writer->item_block))
		TRY(flush(writer));
	if (number)
		define(writer, table, id, number);
	else if (first_use(writer, table, id) > EVENTS_MAX)
		return error_new("the inputs have more than the limit of %d events", EVENTS_MAX);
	return NULL;
}

static struct error *put_text(struct stream_writer *writer, struct bytes text)
{
	for (struct cursor rest = cursor_of(text, false); cursor_left(&rest);) {
		add_item_record(writer, STREAM_TEXT,
				cursor_bytes(&rest, MIN(cursor_left(&rest), MIB)));
		TRY(flush_if_full(writer));
	}
	return NULL;
}

static NEVER_INLINE struct error *put_other(struct stream_writer *writer, const struct item *item)
{
	struct codec codec = begin(writer, STREAM_SIDEBAND);

	switch (item->kind) {
	case ITEM_SIDEBAND:
		code_sideband(&codec, item->sideband);
		add_item_record(writer, STREAM_SIDEBAND, buffer_bytes(codec.out));
		return flush_if_full(writer);
	case ITEM_HOST:
		return put_description(writer, STREAM_HOST, item->id);
	case ITEM_EVENT:
		return put_description(writer, STREAM_EVENT, item->id);
	case ITEM_TEXT:
		return put_text(writer, item->text);
	case ITEM_WATERMARK:
		add_item_record(writer, STREAM_WATERMARK,
				bytes_of(&item->time, sizeof(item->time)));
		return flush_if_full(writer);
	case ITEM_IDLE:
		return flush(writer);
	default:
		return NULL;
	}
}

static inline struct error *put(struct stream_writer *writer, const struct item *item)
{
	return LIKELY(item->kind == ITEM_SAMPLE) ? put_sample(writer, item->sample)
						 : put_other(writer, item);
}

static NEVER_INLINE void find_origin(struct stream_writer *writer, const struct catalog *catalog)
{
	size_t number = map_get(&writer->origin_numbers, (uintptr_t)catalog, 0);

	if (!number) {
		vec_add(&writer->origins)->catalog = catalog;
		number = writer->origins.count;
		map_put(&writer->origin_numbers, (uintptr_t)catalog, 0, number);
	}
	writer->origin = &writer->origins.items[number - 1];
}

static inline void choose_origin(struct stream_writer *writer, const struct catalog *catalog)
{
	if (UNLIKELY(!writer->origin || writer->origin->catalog != catalog))
		find_origin(writer, catalog);
}

struct error *stream_writer_put(struct stream_writer *writer, const struct catalog *catalog,
				const struct item *item)
{
	choose_origin(writer, catalog);
	return put(writer, item);
}

void stream_writer_forget(struct stream_writer *writer, const struct catalog *catalog)
{
	choose_origin(writer, catalog);
	release_ids(writer->origin);
}

struct error *stream_writer_encode(struct stream_writer *writer, const struct catalog *catalog,
				   const struct sample *sample, struct buffer *out)
{
	choose_origin(writer, catalog);
	buffer_room(out, sizeof(struct stream_sample_head));
	translate_sample(writer, sample, out);
	return output_drain(writer->output);
}

struct error *stream_writer_put_encoded(struct stream_writer *writer, struct bytes sample)
{
	open_batch(writer);
	buffer_add_bytes(&writer->item_block, sample);
	return flush_if_full(writer);
}

uint64_t stream_writer_numbering(const struct stream_writer *writer)
{
	return writer->resets;
}

size_t stream_writer_defined(const struct stream_writer *writer)
{
	return writer->definition_bytes + writer->definitions * sizeof(struct stream_record_head);
}

static struct error *take(void *writer, struct item *item)
{
	return put(writer, item);
}

struct stage stream_writer_stage(struct stream_writer *writer, const struct catalog *catalog)
{
	choose_origin(writer, catalog);
	return (struct stage){ .take = take, .state = writer };
}

void stream_writer_put_private(struct stream_writer *writer, struct bytes body)
{
	add_item_record(writer, STREAM_PRIVATE, body);
}

struct error *stream_writer_end(struct stream_writer *writer, const char *failure)
{
	TRY(flush(writer));
	add_item_record(writer, STREAM_END, bytes_of_string(failure ?: ""));
	return flush(writer);
}
