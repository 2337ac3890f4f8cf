#include "stream/format.h"

const char *stream_type_name(uint32_t type)
{
	static const char *const names[] = {
		[STREAM_HOST] = "HOST",
		"EVENT",
		"STRING",
		"THREAD",
		"MODULE",
		"SYMBOL",
		"SITE",
		"LOCATION",
		"SAMPLES",
		"SIDEBAND",
		"TEXT",
		"WATERMARK",
		"RESET",
		"END",
		"CHECKSUM",
	};

	return type < COUNT_OF(names) ? names[type] : NULL;
}

static ALWAYS_INLINE void code_integer(struct codec *codec, void *value, size_t size)
{
	if (codec->out) {
		buffer_add(codec->out, value, size);
	} else {
		uint64_t read = cursor_uint(&codec->in, size);

		memcpy(value, &read, size);
	}
}

/* An integer takes as many bytes in the stream as in its structure. */
#define NUMBER(field) code_integer(codec, &(field), sizeof(field))

static void require(struct codec *codec, bool condition)
{
	codec->is_invalid |= !condition;
}

static ALWAYS_INLINE void code_id(struct codec *codec, enum stream_type table, uint32_t *id)
{
	uint32_t value = codec->out ? *id : cursor_u32(&codec->in);

	value = value ? codec->translate(codec->owner, table, value) : 0;
	if (codec->out)
		buffer_add_u32(codec->out, value);
	else
		*id = value;
}

static void code_needed_id(struct codec *codec, enum stream_type table, uint32_t *id)
{
	code_id(codec, table, id);
	require(codec, *id);
}

static void code_bytes(struct codec *codec, struct bytes *bytes)
{
	if (codec->out) {
		buffer_add_u32(codec->out, bytes->size);
		buffer_add_bytes(codec->out, *bytes);
	} else {
		*bytes = cursor_bytes(&codec->in, cursor_u32(&codec->in));
	}
}

static void code_buffer(struct codec *codec, struct buffer *buffer)
{
	struct bytes bytes = buffer_bytes(buffer);

	code_bytes(codec, &bytes);
	if (!codec->out)
		buffer_set(buffer, bytes);
}

static void code_text(struct codec *codec, const char **text)
{
	if (codec->out)
		buffer_add(codec->out, *text ?: "", strlen(*text ?: "") + 1);
	else
		*text = cursor_string(&codec->in);
}

static void code_owned_text(struct codec *codec, char **owned)
{
	const char *text = *owned;

	code_text(codec, &text);
	if (!codec->out)
		*owned = xstrdup(text);
}

/* The stream has an empty string where the catalog has NULL. */
static void code_optional_text(struct codec *codec, char **owned)
{
	code_owned_text(codec, owned);
	if (!codec->out && !**owned)
		free(TAKE(*owned));
}

static void code_build_id(struct codec *codec, struct build_id *id)
{
	struct bytes bytes = build_id_bytes(id);

	code_bytes(codec, &bytes);
	if (!codec->out)
		*id = build_id_of(bytes);
}

static void code_identity(struct codec *codec, struct file_identity *identity)
{
	code_build_id(codec, &identity->build_id);
	NUMBER(identity->major);
	NUMBER(identity->minor);
	NUMBER(identity->inode);
	NUMBER(identity->generation);
	NUMBER(identity->mapped_by);
}

void code_host(struct codec *codec, uint32_t *id, struct host *host)
{
	NUMBER(*id);
	NUMBER(host->flags);
	NUMBER(host->wall_offset);
	NUMBER(host->time_shift);
	NUMBER(host->ended_by);
	code_optional_text(codec, &host->name);
	code_optional_text(codec, &host->boot_id);
	code_optional_text(codec, &host->architecture);
	code_optional_text(codec, &host->release);
	code_buffer(codec, &host->header_text);
	code_buffer(codec, &host->printk_formats);
	code_buffer(codec, &host->task_names);
	code_buffer(codec, &host->vdso);
	if (codec->out ? host->vdso32.size : cursor_left(&codec->in))
		code_buffer(codec, &host->vdso32);
}

void code_event(struct codec *codec, uint32_t *id, struct event *event)
{
	struct bytes attr =
		bytes_of(event->attr_words, MIN(MAX(event->attr.size, PERF_ATTR_SIZE_VER0),
						sizeof(event->attr_words)));

	NUMBER(*id);
	code_needed_id(codec, STREAM_HOST, &event->host);
	code_owned_text(codec, &event->name);
	code_bytes(codec, &attr);
	if (!codec->out)
		event_set_attr(event, attr, false);
	code_optional_text(codec, &event->pmu);
	NUMBER(event->group_size);
	code_optional_text(codec, &event->group);
	code_optional_text(codec, &event->trace_system);
	code_optional_text(codec, &event->trace_format);
}

void code_thread(struct codec *codec, struct thread *thread)
{
	code_needed_id(codec, STREAM_HOST, &thread->host);
	NUMBER(thread->pid);
	NUMBER(thread->tid);
	code_id(codec, STREAM_STRING, &thread->name);
}

void code_module(struct codec *codec, struct module *module)
{
	code_needed_id(codec, STREAM_HOST, &module->host);
	NUMBER(module->kind);
	require(codec, module->kind < MODULE_KINDS);
	code_owned_text(codec, &module->name);
	code_owned_text(codec, &module->path);
	NUMBER(module->base);
	code_identity(codec, &module->identity);
	code_build_id(codec, &module->found_id);
}

void code_symbol(struct codec *codec, struct symbol *symbol)
{
	code_id(codec, STREAM_STRING, &symbol->name);
	NUMBER(symbol->start);
	NUMBER(symbol->end);
	NUMBER(symbol->binding);
}

static ALWAYS_INLINE void code_line(struct codec *codec, struct source_line *line)
{
	code_id(codec, STREAM_STRING, &line->file);
	NUMBER(line->number);
}

void code_site(struct codec *codec, struct site *site, struct inline_frame *inlines)
{
	uint64_t distance = site->linked_address - site->offset; /* mostly 0, which compresses */

	code_id(codec, STREAM_MODULE, &site->module);
	code_id(codec, STREAM_SYMBOL, &site->symbol);
	require(codec, site->module || !site->symbol);
	NUMBER(site->offset);
	NUMBER(distance);
	site->linked_address = site->offset + distance;
	NUMBER(site->flags);
	code_line(codec, &site->line);
	NUMBER(site->inline_count);
	require(codec, site->inline_count <= STREAM_INLINES_MAX);
	for (size_t i = 0; i < site->inline_count && !codec->is_invalid; i++) {
		code_id(codec, STREAM_STRING, &inlines[i].name);
		code_line(codec, &inlines[i].line);
		if (!codec->out)
			inlines[i].line.function_line = 0;
	}
	if (codec->is_invalid || (!codec->out && !cursor_left(&codec->in)))
		return; /* the record ends here in streams of pfx 0.1 */
	NUMBER(site->function_start);
	NUMBER(site->line.function_line);
	for (size_t i = 0; i < site->inline_count; i++)
		NUMBER(inlines[i].line.function_line);
}

ALWAYS_INLINE void code_location(struct codec *codec, struct location *location)
{
	NUMBER(location->address);
	code_id(codec, STREAM_SITE, &location->site);
	NUMBER(location->mode);
}

void code_sideband(struct codec *codec, struct sideband *sideband)
{
	NUMBER(sideband->kind);
	NUMBER(sideband->misc);
	NUMBER(sideband->time);
	code_needed_id(codec, STREAM_EVENT, &sideband->event);
	code_needed_id(codec, STREAM_THREAD, &sideband->thread);
	NUMBER(sideband->cpu);
	NUMBER(sideband->pid);
	NUMBER(sideband->tid);
	NUMBER(sideband->other_pid);
	NUMBER(sideband->other_tid);
	NUMBER(sideband->address);
	NUMBER(sideband->size);
	NUMBER(sideband->offset);
	code_text(codec, &sideband->name);
	code_bytes(codec, &sideband->data);
	if (sideband->kind == SIDEBAND_MAP) {
		NUMBER(sideband->mapping.protection);
		NUMBER(sideband->mapping.flags);
		NUMBER(sideband->mapping.version);
		code_identity(codec, &sideband->mapping.identity);
		code_text(codec, &sideband->mapping.listed_name);
	}
	if (codec->out)
		buffer_add_bytes(codec->out, sideband->unknown_fields);
	else
		sideband->unknown_fields = cursor_rest(&codec->in);
}
