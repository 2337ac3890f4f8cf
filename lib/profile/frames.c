#include "profile/frames.h"

struct frame_table {
	unsigned detail;
	const struct chain_options *options;
	struct strings frames; /* the bytes of each struct profile_frame */
	struct strings texts;

	/* These two are filled when a baseline starts, and are indexed by the id of a text. */
	VEC(bool) is_known_module;
	u32_vec modules_by_function;
};

struct frame_table *frame_table_create(unsigned detail, const struct chain_options *options)
{
	struct frame_table *table = xcalloc(1, sizeof(*table));

	*table = (struct frame_table){ .detail = detail, .options = options };
	return table;
}

void frame_table_destroy(struct frame_table *table)
{
	if (!table)
		return;
	strings_release(&table->frames);
	strings_release(&table->texts);
	vec_release(&table->is_known_module);
	vec_release(&table->modules_by_function);
	free(table);
}

static uint32_t add_text(struct frame_table *table, const char *text)
{
	return text ? strings_add(&table->texts, bytes_of_string(text)) : 0;
}

static uint32_t intern(struct frame_table *table, struct profile_frame frame, unsigned detail)
{
	if (!(detail & DETAIL_NAME))
		frame.name = 0;
	if (!(detail & DETAIL_KIND))
		frame.kind = frame.label = 0;
	if (!(detail & DETAIL_MODULE))
		frame.module = 0;
	if (!(detail & DETAIL_PATH))
		frame.path = 0;
	if (!(detail & DETAIL_BUILD_ID))
		frame.build_id = 0;
	if (!(detail & DETAIL_LINE))
		frame.file = frame.line = 0;
	if (!(detail & DETAIL_ADDRESS))
		frame.address = 0;
	if (!(detail & DETAIL_OFFSET))
		frame.offset = 0;
	if (!(detail & DETAIL_SYMBOL_OFFSET))
		frame.symbol_offset = 0;
	if (!(detail & DETAIL_INSTRUCTION))
		frame.instruction = frame.inlined_into = frame.function_line = 0;
	if (!(detail & DETAIL_LINKED))
		frame.linked_address = 0;
	return strings_add(&table->frames, bytes_of(&frame, sizeof(frame)));
}

/* A profile is often shared, and a kernel address would give away where the kernel was loaded. */
static uint64_t offset_in(const struct module *module, const struct site *site)
{
	if (module->kind != MODULE_KERNEL)
		return site->offset;
	return module->base && site->offset >= module->base ? site->offset - module->base : 0;
}

static char *name_unknown(const struct frame_table *table, const struct frame *frame,
			  const struct module *module)
{
	if (table->options->unknown_as_address)
		return xasprintf("[%#lx]", module ? offset_in(module, frame->site)
						  : frame->location->address);
	if (!module)
		return xstrdup("[unknown]");
	AUTO_FREE char *name = module_short_name(module);
	bool has_brackets = name[0] == '[' && ends_with(name, "]");
	int length = (int)strlen(name) - 2 * has_brackets;

	if (frame->site->function_start)
		return xasprintf("[%.*s+%#lx]", length, name + has_brackets,
				 frame->site->function_start);
	return xasprintf("[%.*s]", length, name + has_brackets);
}

static enum frame_kind kind_of(const struct frame *frame, const struct module *module)
{
	if (frame->is_inlined)
		return FRAME_INLINED;
	if (frame->location->mode == PERF_RECORD_MISC_KERNEL)
		return FRAME_KERNEL;
	return module && module->kind == MODULE_JIT ? FRAME_JIT : FRAME_USER;
}

static uint32_t add_module(struct frame_table *table, const struct module *module,
			   uint32_t function)
{
	AUTO_FREE char *name = module_short_name(module);
	uint32_t id = add_text(table, name);

	if (function >= table->modules_by_function.count || *vec_slot(&table->is_known_module, id))
		return id;
	return table->modules_by_function.items[function] ?: id;
}

uint32_t frame_table_add(struct frame_table *table, const struct catalog *catalog,
			 const struct frame *frame, uint32_t outer)
{
	const struct site *site = frame->site;
	const struct module *module = site_module(catalog, site);
	AUTO_FREE char *unknown =
		frame->name && *frame->name ? NULL : name_unknown(table, frame, module);
	struct profile_frame copy = {
		.name = add_text(table, unknown ?: frame->name),
		.kind = kind_of(frame, module),
		.address = frame->location->address,
		.symbol_offset =
			site->symbol ? site->offset - site_symbol(catalog, site)->start : 0,
		.inlined_into = outer,
	};

	if (module) {
		copy.offset = offset_in(module, site);
		copy.instruction = copy.offset - MIN(copy.offset, site_step_back(site));
	}
	if (module && module->kind == MODULE_FILE && site->symbol)
		copy.linked_address = site->linked_address;
	/* The texts cost a lookup each, so they are left out as early as possible. */
	if (module && (table->detail & DETAIL_MODULE))
		copy.module = add_module(table, module, copy.name);
	if (module && (table->detail & DETAIL_PATH))
		copy.path = add_text(table, module->name);
	if (module && (table->detail & DETAIL_BUILD_ID))
		copy.build_id = add_text(table, build_id_text(module_build_id(module)).hex);
	if (frame->line.file && (table->detail & DETAIL_LINE)) {
		copy.file = add_text(table, catalog_string(catalog, frame->line.file));
		copy.line = frame->line.number;
		copy.function_line = frame->line.function_line;
	}
	return intern(table, copy, table->detail);
}

uint32_t frame_table_add_label(struct frame_table *table, const char *label, const char *name)
{
	struct profile_frame frame = { .kind = FRAME_LABEL };

	frame.label = add_text(table, label);
	frame.name = add_text(table, name && *name ? name : "[unknown]");
	return intern(table, frame, table->detail);
}

uint32_t frame_table_add_mark(struct frame_table *table, enum frame_kind kind, const char *name)
{
	return intern(table, (struct profile_frame){ .kind = kind, .name = add_text(table, name) },
		      table->detail);
}

uint32_t frame_table_reduce(struct frame_table *table, uint32_t id, unsigned detail)
{
	return intern(table, *frame_table_get(table, id), detail);
}

void frame_table_start_baseline(struct frame_table *table)
{
	for (uint32_t id = 1; id < frame_table_end(table); id++) {
		const struct profile_frame *frame = frame_table_get(table, id);

		*vec_slot(&table->is_known_module, frame->module) = true;
		if (frame->module)
			*vec_slot(&table->modules_by_function, frame->name) = frame->module;
	}
}

uint32_t frame_table_end(const struct frame_table *table)
{
	return table->frames.list.count + 1;
}

const struct profile_frame *frame_table_get(const struct frame_table *table, uint32_t id)
{
	static const struct profile_frame none;

	return id ? (const void *)strings_bytes(&table->frames, id).data : &none;
}

const char *frame_table_text(const struct frame_table *table, uint32_t text)
{
	return strings_get(&table->texts, text);
}

static int compare_frames(const void *a, const void *b, void *table)
{
	uint32_t x = load_u32(a), y = load_u32(b);

	return strcmp(frame_table_name(table, x), frame_table_name(table, y))
		       ?: COMPARE(frame_table_get(table, x)->kind, frame_table_get(table, y)->kind)
				  ?: COMPARE(x, y);
}

void frame_table_rank(const struct frame_table *table, u32_vec *ranks)
{
	uint32_t count = frame_table_end(table);
	AUTO_FREE uint32_t *sorted = xcalloc(count, sizeof(*sorted));

	for (uint32_t id = 0; id < count; id++)
		sorted[id] = id;
	qsort_r(sorted, count, sizeof(*sorted), compare_frames, (void *)table);
	ranks->count = 0;
	for (uint32_t rank = 0; rank < count; rank++)
		*vec_slot(ranks, sorted[rank]) = rank;
}
