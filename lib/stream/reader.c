#include "stream/reader.h"

bool stream_has_magic(struct bytes start)
{
	return start.size >= 8 && !memcmp(start.data, STREAM_MAGIC, 8);
}

void stream_reader_init(struct stream_reader *reader, struct input *input, struct machine *machine)
{
	*reader = (struct stream_reader){ .input = input, .machine = machine, .is_between = true };
}

static void empty_tables(struct stream_reader *reader)
{
	for (int table = 0; table < STREAM_TABLES; table++) {
		vec_release(&reader->tables[table].definitions);
		vec_release(&reader->tables[table].ids);
	}
	arena_release(&reader->definitions);
	reader->definition_count = 0;
}

void stream_reader_release(struct stream_reader *reader)
{
	empty_tables(reader);
	for (int part = 0; part < LOCATION_PARTS; part++)
		vec_release(&reader->locations[part]);
}

void stream_reader_forget_ids(struct stream_reader *reader)
{
	for (int table = 0; table < STREAM_TABLES; table++)
		reader->tables[table].ids.count = 0;
}

static uint32_t import(struct stream_reader *reader, enum stream_type table, uint32_t id);

static inline uint32_t catalog_id(struct stream_reader *reader, enum stream_type table, uint32_t id)
{
	const u32_vec *ids = &reader->tables[table].ids;

	return LIKELY(id < ids->count && ids->items[id]) ? ids->items[id]
							 : import(reader, table, id);
}

static uint32_t translate(void *reader, enum stream_type table, uint32_t id)
{
	return catalog_id(reader, table, id);
}

static struct codec begin(struct stream_reader *reader, struct bytes body)
{
	return (struct codec){ .in = cursor_of(body, false),
			       .translate = translate,
			       .owner = reader };
}

/* Whether everything that has been read since the last item is sound. */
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

static uint32_t import_site(struct stream_reader *reader, struct codec *codec)
{
	struct catalog *catalog = &reader->machine->catalog;
	struct inline_frame inlines[STREAM_INLINES_MAX];
	struct site site = { .first_inline = catalog->inlines.count };

	code_site(codec, &site, inlines);
	if (!check(reader, codec))
		return 0;
	size_t count = catalog->sites.count;
	uint32_t id = catalog_add_site(catalog, &site);
	struct site *known = catalog_site(catalog, id);

	/*
	 * It may be there already: from this tool's own unwinding, or from before a reset record.
	 */
	if (id < count && !(site.flags & ~known->flags))
		return id;
	*known = site;
	for (size_t i = 0; i < site.inline_count; i++)
		vec_push(&catalog->inlines, inlines[i]);
	return id;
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
		return catalog_add_string(catalog, (const char *)body.data);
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
		return check(reader, &codec) ? catalog_add_location(catalog, &location) : 0;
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

	return *vec_slot(&entries->ids, id) = imported;
}

static struct error *keep_definition(struct stream_reader *reader, enum stream_type table,
				     struct bytes body)
{
	if (++reader->definition_count > STREAM_DEFINITIONS_MAX ||
	    reader->definitions.size > STREAM_DEFINITION_BYTES_MAX)
		return error_new("its tables are over the limit of %d entries or %d bytes",
				 STREAM_DEFINITIONS_MAX, STREAM_DEFINITION_BYTES_MAX);
	vec_push(&reader->tables[table].definitions,
		 bytes_of(arena_copy(&reader->definitions, body), body.size));
	return NULL;
}

/* A host or an event has the next id, or replaces one. */
static bool is_placed(struct stream_reader *reader, const struct codec *codec, uint32_t id,
		      size_t first, size_t count, size_t limit)
{
	reader->is_invalid |= !id || first + id > MIN(count, limit);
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
	*item = (struct item){ ITEM_HOST, .id = reader->first_host + id };
	struct host replaced = *vec_slot(&catalog->hosts, item->id);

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
	*item = (struct item){ ITEM_EVENT, .id = reader->first_event + id };
	struct event replaced = *vec_slot(&catalog->events, item->id);

	*catalog_event(catalog, item->id) = event;
	event = replaced;
}

/* False for a kind of sideband record that this version does not know. */
static bool take_sideband(struct stream_reader *reader, struct codec *codec, struct item *item)
{
	struct sideband *sideband = &reader->sideband;
	uint16_t kind = cursor_u16(&(struct cursor){ codec->in.at, codec->in.end });

	if (!kind || kind >= SIDEBAND_KINDS)
		return false;
	*sideband = (struct sideband){};
	code_sideband(codec, sideband);
	if (check(reader, codec))
		machine_apply(reader->machine,
			      catalog_thread(&reader->machine->catalog, sideband->thread)->host,
			      sideband);
	*item = (struct item){ ITEM_SIDEBAND, .sideband = sideband };
	return true;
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
		*has_item = take_sideband(reader, &codec, item);
		return NULL;
	case STREAM_TEXT:
		*item = (struct item){ ITEM_TEXT, .text = body };
		return NULL;
	case STREAM_WATERMARK:
		*item = (struct item){ ITEM_WATERMARK, .time = cursor_u64(&codec.in) };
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

static inline void take_locations(struct stream_reader *reader, enum sample_part part,
				  struct bytes ids)
{
	u32_vec *out = &reader->locations[part];
	size_t count = ids.size / sizeof(uint32_t);

	if (UNLIKELY(count > FRAMES_MAX)) {
		reader->is_invalid = true;
		return;
	}
	vec_reserve(out, count);
	for (size_t i = 0; i < count; i++)
		out->items[i] = catalog_id(reader, STREAM_LOCATION,
					   load_u32(ids.data + i * sizeof(uint32_t)));
	sample_set_ids(&reader->sample, part, out->items, count);
}

static inline void take_sample(struct stream_reader *reader, struct bytes bytes)
{
	struct cursor in = cursor_of(bytes, false);
	struct sample *sample = &reader->sample;
	const struct stream_sample_head *head = (const void *)cursor_bytes(&in, sizeof(*head)).data;
	sample->event = catalog_id(reader, STREAM_EVENT, head->event);
	sample->thread = catalog_id(reader, STREAM_THREAD, head->thread);
	sample->location = catalog_id(reader, STREAM_LOCATION, head->location);
	sample->cpu = head->cpu;
	sample->time = head->time;
	sample->period = head->period;
	sample->present = 0;
	while (cursor_left(&in)) {
		uint32_t word = cursor_u32(&in), part = word % (1 << STREAM_PART_SHIFT);
		struct bytes value = cursor_bytes(&in, word >> STREAM_PART_SHIFT);

		if (part < LOCATION_PARTS)
			take_locations(reader, part, value);
		else if (part < PART_COUNT)
			sample_set(sample, part, value);
	}
	reader->is_invalid |= in.overrun;
}

static struct error *damaged(uint64_t offset, const char *what)
{
	return error_new("damaged at byte %lu: a bad %s", offset, what);
}

static inline struct error *next_sample(struct stream_reader *reader, enum read_status *status)
{
	struct input *input = reader->input;

	TRY(input_need(input, sizeof(uint32_t), status));
	if (*status != READ_OK)
		return NULL;
	size_t size = load_u32(input->window.data);

	if (UNLIKELY(size < sizeof(struct stream_sample_head) || size > reader->batch_left))
		return damaged(input->offset, "sample");
	TRY(input_need(input, size, status));
	if (*status != READ_OK)
		return NULL;
	take_sample(reader, bytes_of(input->window.data, size));
	if (UNLIKELY(reader->is_invalid))
		return damaged(input->offset, "sample, or a bad definition that it uses");
	input_skip(input, size);
	reader->batch_left -= size;
	return NULL;
}

/* Streams may follow one another, as `cat` leaves them. Each brings hosts of its own. */
static struct error *next_header(struct stream_reader *reader, enum read_status *status)
{
	struct input *input = reader->input;

	TRY(input_need(input, STREAM_HEADER_SIZE, status));
	if (*status != READ_OK)
		return NULL;
	if (!stream_has_magic(input->window))
		return error_new("damaged at byte %lu: something follows its end", input->offset);
	uint32_t version = load_u32(input->window.data + strlen(STREAM_MAGIC));

	if (version != STREAM_VERSION)
		return error_new("it has format version %u, and this pfx reads version %d: upgrade",
				 version, STREAM_VERSION);
	input_skip(input, STREAM_HEADER_SIZE);
	reader->is_between = false;
	reader->first_host = catalog_host_end(&reader->machine->catalog) - 1;
	reader->first_event = catalog_event_end(&reader->machine->catalog) - 1;
	return NULL;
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
		return damaged(offset, "record type");
	if (head.size > STREAM_RECORD_MAX)
		return error_new("at byte %lu: a record of %u bytes is over the limit of %d",
				 offset, head.size, STREAM_RECORD_MAX);
	/* A batch is taken sample by sample, so that a cut one loses no whole sample. */
	size_t size = head.type == STREAM_SAMPLES ? 0 : head.size;

	TRY(input_need(input, sizeof(head) + size, status));
	if (*status != READ_OK)
		return NULL;
	struct bytes body = bytes_of(input->window.data + sizeof(head), size);

	input_skip(input, sizeof(head) + size);
	reader->batch_left = head.size - size;
	if (reader->observe)
		reader->observe(reader->observer, offset, head, body);
	TRY(error_context(take_record(reader, head.type, body, item, has_item), "at byte %lu",
			  offset));
	return reader->is_invalid ? damaged(offset, "record") : NULL;
}

struct error *stream_reader_next(struct stream_reader *reader, struct item *item)
{
	enum read_status status = READ_OK;
	bool has_item = false;

	while (!has_item && status == READ_OK) {
		if (LIKELY(reader->batch_left)) {
			TRY(next_sample(reader, &status));
			item->kind = ITEM_SAMPLE;
			item->sample = &reader->sample;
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
		return error_new("cut short at byte %lu: the stream has no end record",
				 reader->input->offset + reader->input->window.size);
	return NULL;
}
