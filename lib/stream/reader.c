#include "stream/reader.h"

#include "machine/id_table.h"

struct stream_table {
	VEC(struct bytes) definitions; /* by the stream's id, less one */
	u32_table ids;		       /* by the stream's id: the catalog's, or 0 */
};

struct stream_reader {
	struct input *input;
	struct machine *machine;
	struct stream_table tables[STREAM_TABLES];
	struct arena definitions; /* the bodies of the tables' records, unless a mapping has them */
	size_t definition_count, definition_bytes;
	size_t batch_left; /* how many bytes of the current record of samples are unread */
	bool is_invalid;   /* the record being read refers to something undefined or damaged */
	bool is_between;   /* one stream has ended, and another may follow */
	uint32_t first_host, first_event; /* how many the streams before this one had */

	struct verified_blocks verified;

	/* The current item, and what it points to. */
	struct sample sample;
	u32_vec part_ids[PART_COUNT];
	struct buffer other_parts;
	struct sideband sideband;

	stream_observer *observer;
	void *observer_context;
};

bool stream_has_magic(struct bytes start)
{
	return start.size >= 8 && !memcmp(start.data, STREAM_MAGIC, 8);
}

struct stream_reader *stream_reader_create(struct input *input, struct machine *machine)
{
	struct stream_reader *reader = xcalloc(1, sizeof(*reader));

	reader->input = input;
	reader->machine = machine;
	reader->is_between = true;
	return reader;
}

static void empty_tables(struct stream_reader *reader)
{
	for (int table = 0; table < STREAM_TABLES; table++) {
		vec_release(&reader->tables[table].definitions);
		id_table_release(&reader->tables[table].ids);
	}
	arena_release(&reader->definitions);
	reader->definition_count = reader->definition_bytes = 0;
}

void stream_reader_destroy(struct stream_reader *reader)
{
	if (!reader)
		return;
	empty_tables(reader);
	for (int part = 0; part < PART_COUNT; part++)
		vec_release(&reader->part_ids[part]);
	buffer_release(&reader->other_parts);
	free(reader);
}

void stream_reader_observe(struct stream_reader *reader, stream_observer *observer, void *context)
{
	reader->observer = observer;
	reader->observer_context = context;
}

static uint32_t import(struct stream_reader *reader, enum stream_type table, uint32_t id);

/* The catalog's id for one of the stream's, or 0 if that is not imported yet. */
static ALWAYS_INLINE uint32_t known_id(const struct stream_reader *reader, enum stream_type table,
				       uint32_t id)
{
	return id_table_get(&reader->tables[table].ids, &reader->machine->catalog, id);
}

static uint32_t translate(void *owner, enum stream_type table, uint32_t id)
{
	return known_id(owner, table, id) ?: import(owner, table, id);
}

static struct codec begin(struct stream_reader *reader, struct bytes body)
{
	return (struct codec){ .in = cursor_of(body, false),
			       .translate = translate,
			       .owner = reader };
}

/* Whether everything that has been read since the last item is valid. */
static bool check(struct stream_reader *reader, const struct codec *codec)
{
	reader->is_invalid |= codec->in.overrun || codec->is_invalid;
	return !reader->is_invalid;
}

static uint32_t import_module(struct stream_reader *reader, struct codec *codec)
{
	struct module module = {};

	code_module(codec, &module);
	uint32_t id = check(reader, codec)
			      ? catalog_add_module(&reader->machine->catalog, &module)->id
			      : 0;

	free(module.name);
	free(module.path);
	return id;
}

/* The site may be in the catalog already, from this tool's unwinding or before a reset record. */
static uint32_t import_site(struct stream_reader *reader, struct codec *codec)
{
	struct inline_frame inlines[STREAM_INLINES_MAX];
	struct site site = {};

	code_site(codec, &site, inlines);
	return check(reader, codec) ? catalog_merge_site(&reader->machine->catalog, &site, inlines)
				    : 0;
}

static uint32_t import_definition(struct stream_reader *reader, enum stream_type table,
				  struct bytes body)
{
	struct catalog *catalog = &reader->machine->catalog;
	struct codec codec = begin(reader, body);
	struct location location = {};
	struct thread thread = {};
	struct symbol symbol = {};

	switch (table) {
	case STREAM_STRING:
		return catalog_add_bytes(catalog, cursor_padded(&codec.in, body.size));
	case STREAM_THREAD:
		code_thread(&codec, &thread);
		return check(reader, &codec) ? catalog_add_thread(catalog, &thread) : 0;
	case STREAM_MODULE:
		return import_module(reader, &codec);
	case STREAM_SYMBOL:
		code_symbol(&codec, &symbol);
		return check(reader, &codec) ? catalog_add_symbol(catalog, &symbol) : 0;
	case STREAM_SITE:
		return import_site(reader, &codec);
	default:
		code_location(&codec, &location);
		return check(reader, &codec) ? catalog_append_location(catalog, &location) : 0;
	}
}

static uint32_t import(struct stream_reader *reader, enum stream_type table, uint32_t id)
{
	const struct catalog *catalog = &reader->machine->catalog;
	struct stream_table *entries = &reader->tables[table];
	uint32_t first = table == STREAM_HOST ? reader->first_host : reader->first_event;
	size_t count = table == STREAM_HOST    ? catalog_host_end(catalog) - 1 - first
		       : table == STREAM_EVENT ? catalog_event_end(catalog) - 1 - first
					       : entries->definitions.count;

	if (!id || id > count) {
		reader->is_invalid = true;
		return 0;
	}
	uint32_t imported =
		table <= STREAM_EVENT
			? first + id
			: import_definition(reader, table, entries->definitions.items[id - 1]);

	return *id_table_slot(&entries->ids, catalog, id) = imported;
}

static struct error *keep_definition(struct stream_reader *reader, enum stream_type table,
				     struct bytes body)
{
	if (++reader->definition_count > STREAM_DEFINITIONS_MAX ||
	    reader->definition_bytes > STREAM_DEFINITION_BYTES_MAX)
		return error_new("its tables are over the limit of %d entries or %d bytes",
				 STREAM_DEFINITIONS_MAX, STREAM_DEFINITION_BYTES_MAX);
	reader->definition_bytes += body.size;
	if (!input_is_mapped(reader->input))
		body.data = arena_copy(&reader->definitions, body);
	vec_push(&reader->tables[table].definitions, body);
	return NULL;
}

/* Checks that a host or an event has the next id, or the id of one that it replaces. */
static bool is_placed(struct stream_reader *reader, const struct codec *codec, uint32_t id,
		      size_t first, size_t next, size_t limit)
{
	reader->is_invalid |= !id || first + id > MIN(next, limit);
	return check(reader, codec);
}

static void take_host(struct stream_reader *reader, struct codec *codec, struct item *item)
{
	struct catalog *catalog = &reader->machine->catalog;
	AUTO(host_release) struct host host = {};
	uint32_t id = 0;

	code_host(codec, &id, &host);
	if (!is_placed(reader, codec, id, reader->first_host, catalog_host_end(catalog),
		       STREAM_HOSTS_MAX))
		return;
	*item = (struct item){ .kind = ITEM_HOST, .id = reader->first_host + id };
	struct host replaced = *catalog_host_slot(catalog, item->id);

	*catalog_host(catalog, item->id) = host;
	host = replaced;
}

static void take_event(struct stream_reader *reader, struct codec *codec, struct item *item)
{
	struct catalog *catalog = &reader->machine->catalog;
	AUTO(event_release) struct event event = {};
	uint32_t id = 0;

	code_event(codec, &id, &event);
	if (!is_placed(reader, codec, id, reader->first_event, catalog_event_end(catalog),
		       EVENTS_MAX))
		return;
	*item = (struct item){ .kind = ITEM_EVENT, .id = reader->first_event + id };
	struct event replaced = *catalog_event_slot(catalog, item->id);

	*catalog_event(catalog, item->id) = event;
	event = replaced;
}

static void take_sideband(struct stream_reader *reader, struct codec *codec, struct item *item)
{
	struct sideband *sideband = &reader->sideband;

	*sideband = (struct sideband){};
	code_sideband(codec, sideband);
	if (check(reader, codec))
		machine_apply(reader->machine,
			      catalog_thread(&reader->machine->catalog, sideband->thread)->host,
			      sideband);
	*item = (struct item){ .kind = ITEM_SIDEBAND, .sideband = sideband };
}

static struct error *earlier_failure(struct bytes message)
{
	struct error *error =
		error_new("an earlier stage failed (%.*s)", (int)message.size, message.data);

	error->origin = bytes_dup(message);
	return error;
}

static struct error *take_record(struct stream_reader *reader, uint32_t type, struct bytes body,
				 struct item *item, bool *has_item)
{
	struct codec codec = begin(reader, body);

	*has_item = true;
	switch (type) {
	case STREAM_HOST:
		take_host(reader, &codec, item);
		return NULL;
	case STREAM_EVENT:
		take_event(reader, &codec, item);
		return NULL;
	case STREAM_SIDEBAND:
		take_sideband(reader, &codec, item);
		return NULL;
	case STREAM_TEXT:
		*item = (struct item){ .kind = ITEM_TEXT, .text = body };
		return NULL;
	case STREAM_WATERMARK:
		*item = (struct item){ .kind = ITEM_WATERMARK, .time = cursor_u64(&codec.in) };
		check(reader, &codec);
		return NULL;
	}
	*has_item = false;
	if (type == STREAM_END && body.size)
		return earlier_failure(body);
	if (type == STREAM_RESET || type == STREAM_END)
		empty_tables(reader);
	reader->is_between = type == STREAM_END;
	return type >= STREAM_STRING && type < STREAM_TABLES ? keep_definition(reader, type, body)
							     : NULL;
}

static ALWAYS_INLINE void take_ids(struct stream_reader *reader, enum sample_part part,
				   enum stream_type table, struct bytes bytes)
{
	const struct catalog *catalog = &reader->machine->catalog;
	const stream_word *ids = (const stream_word *)bytes.data;
	size_t count = bytes.size / sizeof(*ids);

	if (UNLIKELY(count > FRAMES_MAX)) {
		reader->is_invalid = true;
		return;
	}
	vec_reserve(&reader->part_ids[part], count);
	uint32_t *out = reader->part_ids[part].items;
	const u32_table *known = &reader->tables[table].ids;

	for (size_t i = 0; i < count; i++) {
		i = stream_translate_known(known, catalog, ids, out, i, count);
		if (i < count)
			out[i] = import(reader, table, ids[i]);
	}
	sample_set_ids(&reader->sample, part, out, count);
}

static NEVER_INLINE void take_other_part(struct stream_reader *reader, uint32_t word,
					 struct bytes value)
{
	if (!sample_has(&reader->sample, PART_OTHERS))
		reader->other_parts.size = 0;
	buffer_add_u32(&reader->other_parts, word);
	buffer_add_bytes(&reader->other_parts, value);
	sample_set(&reader->sample, PART_OTHERS, buffer_bytes(&reader->other_parts));
}

static struct error *damaged(uint64_t offset, const char *what)
{
	return error_new("damaged at byte %lu: %s", offset, what);
}

/* Takes the parts of the sample that take_head() has just skipped, which has `size` bytes. */
static NEVER_INLINE struct error *take_parts(struct stream_reader *reader, size_t size)
{
	const size_t parts_size = size - sizeof(struct stream_sample_head);
	struct cursor in =
		cursor_of(bytes_of(reader->input->window.data - parts_size, parts_size), false);

	while (cursor_left(&in)) {
		uint32_t word = cursor_u32(&in), part = word % (1 << STREAM_PART_SHIFT);
		struct bytes value = cursor_bytes(&in, word >> STREAM_PART_SHIFT);

		if (UNLIKELY(part >= PART_OTHERS))
			take_other_part(reader, word, value);
		else if (!part_is_in(part, PARTS_OF_IDS))
			sample_set(&reader->sample, part, value);
		else if (part_is_in(part, PARTS_OF_LOCATIONS))
			take_ids(reader, part, STREAM_LOCATION, value);
		else
			take_ids(reader, part, stream_table_of(part), value);
	}
	if (UNLIKELY(reader->is_invalid || in.overrun))
		return damaged(reader->input->offset - size,
			       "a sample is malformed, or uses an id that has no valid definition");
	return NULL;
}

/* Takes the sample at the start of the window, which has all of its `size` bytes. */
static ALWAYS_INLINE void take_head(struct stream_reader *reader, size_t size, struct head_ids ids,
				    struct item *item)
{
	const struct stream_sample_head *head = (const void *)reader->input->window.data;
	struct sample *sample = &reader->sample;

	sample->event = ids.event;
	sample->thread = ids.thread;
	sample->location = ids.location;
	sample->cpu = head->cpu;
	sample->time = head->time;
	sample->period = head->period;
	sample->present = 0;
	input_skip(reader->input, size);
	reader->batch_left -= size;
	item->kind = ITEM_SAMPLE;
	item->sample = sample;
}

static struct error *next_sample(struct stream_reader *reader, enum read_status *status,
				 struct item *item)
{
	struct input *input = reader->input;

	TRY(input_need(input, sizeof(uint32_t), status));
	if (*status != READ_OK)
		return NULL;
	size_t size = load_u32(input->window.data);

	if (size < sizeof(struct stream_sample_head) || size > reader->batch_left)
		return damaged(input->offset, "a sample is too short, or longer than its record");
	TRY(input_need(input, size, status));
	if (*status != READ_OK)
		return NULL;
	const struct stream_sample_head *head = (const void *)input->window.data;
	struct head_ids ids;

	ids.event = translate(reader, STREAM_EVENT, head->event);
	ids.thread = translate(reader, STREAM_THREAD, head->thread);
	ids.location = translate(reader, STREAM_LOCATION, head->location);
	take_head(reader, size, ids, item);
	return take_parts(reader, size);
}

/* Streams may follow one another, as `cat` leaves them. Each brings hosts of its own. */
static struct error *next_header(struct stream_reader *reader, enum read_status *status)
{
	struct input *input = reader->input;

	TRY(input_need(input, STREAM_HEADER_SIZE, status));
	if (*status != READ_OK)
		return NULL;
	if (!stream_has_magic(input->window))
		return damaged(input->offset, "something follows its end");
	uint32_t version = load_u32(input->window.data + strlen(STREAM_MAGIC));

	if (version != STREAM_VERSION)
		return error_new("it has format version %u, and this pfx reads version %d: upgrade",
				 version, STREAM_VERSION);
	input_skip(input, STREAM_HEADER_SIZE);
	reader->is_between = false;
	reader->verified = (struct verified_blocks){};
	reader->first_host = catalog_host_end(&reader->machine->catalog) - 1;
	reader->first_event = catalog_event_end(&reader->machine->catalog) - 1;
	return NULL;
}

/* Verifies the block that follows the checksum record at the start of the window. */
static struct error *verify_block(struct stream_reader *reader, size_t record_size,
				  enum read_status *status)
{
	struct input *input = reader->input;
	struct stream_checksum record;

	if (record_size < sizeof(record))
		return damaged(input->offset, "a checksum record is too short");
	memcpy(&record, input->window.data, sizeof(record));
	return checksum_verify(&reader->verified, input, record_size, record.block, status);
}

/* After the first checksum, all other records are inside blocks, and END is the last of its own. */
static bool fits_block(const struct stream_reader *reader, uint64_t offset,
		       struct stream_record_head head)
{
	uint64_t end = offset + sizeof(head) + head.size;

	return !reader->verified.end ||
	       (head.type == STREAM_CHECKSUM ? offset == reader->verified.end
		: head.type == STREAM_END    ? end == reader->verified.end
					     : end <= reader->verified.end);
}

static void show_record(const struct stream_reader *reader, struct stream_record record)
{
	if (record.head.type >= STREAM_STRING && record.head.type < STREAM_TABLES)
		record.id = reader->tables[record.head.type].definitions.count + 1;
	reader->observer(reader->observer_context, &record);
}

static struct error *next_record(struct stream_reader *reader, enum read_status *status,
				 struct item *item, bool *has_item)
{
	struct input *input = reader->input;
	uint64_t offset = input->offset;
	struct stream_record_head head;

	TRY(input_need(input, sizeof(head), status));
	if (*status != READ_OK)
		return NULL;
	memcpy(&head, input->window.data, sizeof(head));
	if (!head.type)
		return damaged(offset, "a record has type 0");
	if (head.size > STREAM_RECORD_MAX)
		return error_new("at byte %lu: a record of %u bytes is over the limit of %d",
				 offset, head.size, STREAM_RECORD_MAX);
	if (!fits_block(reader, offset, head))
		return damaged(offset, "a record does not fit the block that a checksum covers");
	/* Samples are taken one by one, so that a truncated record loses no whole sample. */
	size_t size = head.type == STREAM_SAMPLES ? 0 : head.size;

	TRY(input_need(input, sizeof(head) + size, status));
	if (*status == READ_OK && head.type == STREAM_CHECKSUM)
		TRY(verify_block(reader, sizeof(head) + size, status));
	if (*status != READ_OK)
		return NULL;
	struct bytes body = bytes_of(input->window.data + sizeof(head), size);

	input_skip(input, sizeof(head) + size);
	reader->batch_left = head.size - size;
	if (reader->observer)
		show_record(reader,
			    (struct stream_record){ .offset = offset, .head = head, .body = body });
	TRY(error_context(take_record(reader, head.type, body, item, has_item), "at byte %lu",
			  offset));
	return reader->is_invalid
		       ? damaged(offset,
				 "a record is malformed, or uses an id that has no valid definition")
		       : NULL;
}

static NEVER_INLINE struct error *next_item(struct stream_reader *reader, struct item *item)
{
	enum read_status status = READ_OK;
	bool has_item = false;

	while (!has_item && status == READ_OK) {
		if (reader->batch_left) {
			TRY(next_sample(reader, &status, item));
			has_item = true;
		} else if (reader->is_between) {
			TRY(next_header(reader, &status));
		} else {
			TRY(next_record(reader, &status, item, &has_item));
		}
	}
	if (LIKELY(status == READ_OK))
		return NULL;
	item->kind = status == READ_IDLE ? ITEM_IDLE : ITEM_END;
	if (status == READ_END && (!reader->is_between || reader->input->window.size))
		return error_new("truncated at byte %lu: the stream has no end record",
				 reader->input->offset + reader->input->window.size);
	return NULL;
}

/* Nearly every item is a sample that is in the window already, and whose head has known ids. */
ALWAYS_INLINE struct error *stream_reader_next(struct stream_reader *reader, struct item *item)
{
	const struct stream_sample_head *head = (const void *)reader->input->window.data;
	size_t left = MIN(reader->batch_left, reader->input->window.size);

	if (UNLIKELY(left < sizeof(*head) || head->size < sizeof(*head) || head->size > left))
		return next_item(reader, item);
	const size_t size = head->size;
	const struct head_ids ids = { .event = known_id(reader, STREAM_EVENT, head->event),
				      .thread = known_id(reader, STREAM_THREAD, head->thread),
				      .location =
					      known_id(reader, STREAM_LOCATION, head->location) };

	if (UNLIKELY(!ids.event || !ids.thread || !ids.location))
		return next_item(reader, item);
	take_head(reader, size, ids, item);
	return size > sizeof(*head) ? take_parts(reader, size) : NULL;
}
