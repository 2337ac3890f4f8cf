#include "dump.h"

#include "base/text.h"
#include "decode/sideband.h"
#include "event/attr_text.h"
#include "machine/sideband_text.h"

static void add_start(struct buffer *out, uint64_t offset, const char *name, uint32_t type,
		      size_t size)
{
	buffer_printf(out, "%10lu %s", offset, name ?: "UNKNOWN_");
	if (!name)
		text_add_unsigned(out, type, 0);
	buffer_printf(out, " size=%zu", size);
}

static void add_text(struct buffer *out, const char *key, struct bytes text)
{
	buffer_printf(out, " %s=", key);
	text_add_escaped(out, text);
}

static void add_string(struct buffer *out, const char *key, const char *text)
{
	if (text)
		add_text(out, key, bytes_of_string(text));
}

static void add_words(struct buffer *out, const char *key, struct bytes words)
{
	buffer_printf(out, " %s=", key);
	for (size_t at = 0; at + sizeof(uint64_t) <= words.size; at += sizeof(uint64_t)) {
		buffer_add_string(out, at ? ",0x" : "0x");
		text_add_hex(out, load_u64(words.data + at), 0);
	}
}

/*
 * All of a sample but its thread and its locations. A stack dump may hold secrets, and is not
 * shown.
 */
static void add_sample_fields(struct buffer *out, const struct sample *sample)
{
	/* clang-format off */
	static const char *const names[PART_COUNT] = {
		[PART_MISC] = "misc", "truncation", "id", "stream_id", "addr", "weight", "data_src",
		"transaction", "phys_addr", "cgroup", "data_page_size", "code_page_size", "branches",
		"uregs", "iregs", "read", "raw_chain", "unwind_state",
	};
	/* clang-format on */

	buffer_printf(out, " time=%ld cpu=%d period=%lu", sample->time, sample->cpu,
		      sample->period);
	for (int part = LOCATION_PARTS; part < PART_PAYLOAD; part++)
		if (sample_has(sample, part))
			add_words(out, names[part], sample->parts[part]);
	if (sample_has(sample, PART_PAYLOAD)) {
		buffer_add_string(out, " payload=");
		text_add_hex_bytes(out, sample->parts[PART_PAYLOAD]);
	}
	if (sample_has(sample, PART_STACK))
		buffer_printf(out, " stack_bytes=%zu", sample->parts[PART_STACK].size);
}

static void add_sideband(struct buffer *out, const struct sideband *sideband)
{
	buffer_printf(out, " time=%ld cpu=%d ", sideband->time, sideband->cpu);
	sideband_add_text(sideband, out);
	out->size--;
}

static void add_extra(struct buffer *out, enum extra_kind kind, struct cursor body)
{
	if (kind == EXTRA_START) {
		add_string(out, "boot_id", cursor_string(&body));
	} else if (kind == EXTRA_WATERMARK) {
		buffer_printf(out, " time=%lu", cursor_u64(&body));
	} else if (kind == EXTRA_KERNEL_SYMBOL) {
		buffer_printf(out, " address=%#lx", cursor_u64(&body));
		buffer_printf(out, " length=%#lx", cursor_u64(&body));
		cursor_u8(&body);
		add_string(out, "name", cursor_string(&body));
	}
}

void dump_raw_record(const struct raw_header *header, const struct raw_record *record,
		     struct buffer *scratch, struct buffer *out)
{
	static const char *const extras[] = {
		[EXTRA_START] = "PFX_START",
		[EXTRA_VDSO] = "PFX_VDSO",
		[EXTRA_KERNEL_SYMBOL] = "PFX_KERNEL_SYMBOL",
		[EXTRA_JIT_NAME] = "PFX_JIT_NAME",
		[EXTRA_WATERMARK] = "PFX_WATERMARK",
		[EXTRA_END] = "PFX_END",
		[EXTRA_JIT_READ] = "PFX_JIT_READ",
		[EXTRA_OVERFLOW] = "PFX_OVERFLOW",
		[EXTRA_CHECKSUM] = "PFX_CHECKSUM",
		[EXTRA_VDSO32] = "PFX_VDSO32",
	};
	struct cursor body;
	enum extra_kind kind = raw_extra_kind(record, &body);
	int index = raw_header_event_of(header, record);
	const struct event *event =
		header->events.count ? &header->events.items[MAX(index, 0)] : NULL;
	struct raw_origin origin;
	struct raw_sample sample;
	struct sideband sideband;

	add_start(out, record->offset,
		  kind && kind < COUNT_OF(extras) ? extras[kind] : raw_type_name(record->type),
		  record->type, record->whole.size);
	if (event && record->type == PERF_RECORD_SAMPLE &&
	    raw_parse_sample(event, record, scratch, &sample)) {
		buffer_printf(out, " misc=%#x event=%d pid=%d tid=%d ip=%#lx", record->misc, index,
			      sample.pid, sample.tid, sample.ip);
		add_sample_fields(out, &sample.sample);
		if (sample.chain.size)
			add_words(out, "chain", sample.chain);
	} else if (event && parse_sideband(event, record, scratch, &sideband, &origin)) {
		add_sideband(out, &sideband);
	} else if (event && record->type == RAW_ATTR) {
		buffer_add_char(out, ' ');
		event_add_attr_text(&vec_last(&header->events), ": ", out);
	} else if (record->type == RAW_FEATURE) {
		buffer_printf(out, " feature=%lu", cursor_u64(&body));
	} else {
		add_extra(out, kind, body);
	}
	buffer_add_char(out, '\n');
}

static uint32_t keep_id(void *owner, enum stream_type table, uint32_t id)
{
	return id;
}

static void add_host(struct codec *codec, struct buffer *out)
{
	AUTO(host_release) struct host host = {};
	uint32_t id = 0;

	code_host(codec, &id, &host);
	buffer_printf(out, " id=%u flags=%#x wall_offset=%ld", id, host.flags, host.wall_offset);
	add_string(out, "name", host.name);
	add_string(out, "boot_id", host.boot_id);
	add_string(out, "architecture", host.architecture);
	add_string(out, "release", host.release);
}

static void add_event(struct codec *codec, struct buffer *out)
{
	AUTO(event_release) struct event event = {};
	uint32_t id = 0;

	code_event(codec, &id, &event);
	buffer_printf(out, " id=%u host=%u ", id, event.host);
	event_add_verbose_line(&event, out);
	out->size--;
}

static void add_module(struct codec *codec, struct buffer *out)
{
	struct module module = {};

	code_module(codec, &module);
	buffer_printf(out, " host=%u kind=%u build_id=%s", module.host, module.kind,
		      build_id_text(module_build_id(&module)).hex);
	add_string(out, "name", module.name);
	free(module.name);
	free(module.path);
}

static void add_site(struct codec *codec, struct buffer *out)
{
	struct inline_frame inlines[STREAM_INLINES_MAX];
	struct site site = {};

	code_site(codec, &site, inlines);
	buffer_printf(out, " module=%u offset=%#lx symbol=%u flags=%#x line=%u:%u", site.module,
		      site.offset, site.symbol, site.flags, site.line.file, site.line.number);
	for (size_t i = 0; !codec->is_invalid && i < site.inline_count; i++)
		buffer_printf(out, " inlined=%u@%u:%u", inlines[i].name, inlines[i].line.file,
			      inlines[i].line.number);
}

static void add_small_record(struct codec *codec, uint32_t type, struct buffer *out)
{
	struct location location = {};
	struct thread thread = {};
	struct symbol symbol = {};
	struct sideband sideband = {};

	if (type == STREAM_THREAD) {
		code_thread(codec, &thread);
		buffer_printf(out, " host=%u pid=%d tid=%d name=%u", thread.host, thread.pid,
			      thread.tid, thread.name);
	} else if (type == STREAM_SYMBOL) {
		code_symbol(codec, &symbol);
		buffer_printf(out, " name=%u start=%#lx end=%#lx binding=%u", symbol.name,
			      symbol.start, symbol.end, symbol.binding);
	} else if (type == STREAM_LOCATION) {
		code_location(codec, &location);
		buffer_printf(out, " address=%#lx site=%u mode=%u", location.address, location.site,
			      location.mode);
	} else if (type == STREAM_SIDEBAND) {
		code_sideband(codec, &sideband);
		add_sideband(out, &sideband);
	} else if (type == STREAM_CHECKSUM) {
		buffer_printf(out, " block=%u", cursor_u32(&codec->in));
		buffer_printf(out, " crc=%#x", cursor_u32(&codec->in));
	} else if (type == STREAM_WATERMARK) {
		buffer_printf(out, " time=%lu", cursor_u64(&codec->in));
	} else if (type == STREAM_STRING || type == STREAM_TEXT || type == STREAM_END) {
		add_text(out, type == STREAM_END ? "failure" : "text", cursor_rest(&codec->in));
	}
}

void dump_stream_record(const struct stream_record *record, struct buffer *out)
{
	struct codec codec = { .in = cursor_of(record->body, false), .translate = keep_id };
	struct stream_record_head head = record->head;

	add_start(out, record->offset, stream_type_name(head.type), head.type, head.size);
	if (record->id)
		buffer_printf(out, " id=%u", record->id);
	if (head.type == STREAM_HOST)
		add_host(&codec, out);
	else if (head.type == STREAM_EVENT)
		add_event(&codec, out);
	else if (head.type == STREAM_MODULE)
		add_module(&codec, out);
	else if (head.type == STREAM_SITE)
		add_site(&codec, out);
	else
		add_small_record(&codec, head.type, out);
	buffer_add_char(out, '\n');
}

void dump_sample(const struct catalog *catalog, const struct sample *sample, struct buffer *out)
{
	static const char *const names[LOCATION_PARTS] = { "chain", "addr_at", "branches_at",
							   "trace_at" };
	const struct thread *thread = sample_thread(catalog, sample);

	buffer_printf(out, "%10s SAMPLE event=%u pid=%d tid=%d ip=%#lx", "", sample->event,
		      thread->pid, thread->tid,
		      catalog_location(catalog, sample->location)->address);
	add_sample_fields(out, sample);
	for (int part = 0; part < LOCATION_PARTS; part++) {
		struct ids ids = sample_ids(sample, part);

		if (sample_has(sample, part))
			buffer_printf(out, " %s=", names[part]);
		for (size_t i = 0; i < ids.count; i++) {
			buffer_add_string(out, i ? ",0x" : "0x");
			text_add_hex(out, catalog_location(catalog, ids.items[i])->address, 0);
		}
	}
	sample_each_part(part, sample, PART_RANGE(PART_STACK + 1, PART_OTHERS))
		buffer_printf(out, " part_%lu_bytes=%zu", part, sample->parts[part].size);
	buffer_add_char(out, '\n');
}
