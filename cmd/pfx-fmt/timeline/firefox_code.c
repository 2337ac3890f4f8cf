#include "firefox_code.h"

#include <ctype.h>

/* Every id here is an index in one of the Profiler's tables plus one, and 0 stands for none. */

struct function {
	uint32_t name; /* a string */
	uint32_t library;
	/*
	 * The Profiler has one file for a function, but without inline frames its lines can be in
	 * several. This is the source that most of its frames are in.
	 */
	uint32_t source;
	uint32_t frames_in_source;
};

/* A function in a binary, which holds a frame's address. */
struct native_symbol {
	uint32_t name, library;
	uint64_t address; /* as from relative_address() */
};

struct code_frame {
	uint32_t function, symbol, source;
	uint8_t inline_depth;
	uint8_t category;
};

struct code {
	const struct frame_table *table;
	struct strings strings;

	VEC(struct code_frame) frames;
	VEC(struct function) functions;
	VEC(struct native_symbol) symbols;
	u32_vec libraries; /* a frame in each */
	u32_vec sources;   /* the string of each */
	struct map function_ids, symbol_ids, library_ids, source_ids;
	struct map frame_counts; /* by function and source */
};

static void code_release(struct code *code)
{
	strings_release(&code->strings);
	vec_release(&code->frames);
	vec_release(&code->functions);
	vec_release(&code->symbols);
	vec_release(&code->libraries);
	vec_release(&code->sources);
	map_release(&code->function_ids);
	map_release(&code->symbol_ids);
	map_release(&code->library_ids);
	map_release(&code->source_ids);
	map_release(&code->frame_counts);
}

static struct bytes text_of(const struct code *code, uint32_t text)
{
	return bytes_of_string(frame_table_text(code->table, text));
}

static uint32_t add_string(struct code *code, uint32_t text)
{
	return strings_add(&code->strings, text_of(code, text));
}

/* The id of a key. A new key gets the next one, which is one more than its table's length. */
static uint32_t id_for(struct map *ids, uint64_t a, uint64_t b)
{
	if (!map_get(ids, a, b))
		map_put(ids, a, b, ids->count + 1);
	return map_get(ids, a, b);
}

/*
 * Whether an offset in the frame's file can be made an address from the start of the loaded binary,
 * which a symbol server needs to find source and machine code. The stream lacks that start, so it
 * has to follow from the layout: no program is linked below 64 KiB unless it counts from 0, and the
 * GNU linker puts a file unchanged at 4 MiB.
 */
static bool relative_address(const struct profile_frame *frame, uint64_t offset, uint64_t *address)
{
	uint64_t shift = frame->linked_address - frame->offset;

	*address = shift == 4 * MIB ? offset : offset + shift;
	return frame->build_id && frame->linked_address && (shift < 64 * KIB || shift == 4 * MIB) &&
	       *address <= INT32_MAX;
}

static enum category category_of(const struct profile_frame *frame)
{
	switch (frame->kind) {
	case FRAME_USER:
		return CATEGORY_USER;
	case FRAME_KERNEL:
		return CATEGORY_KERNEL;
	case FRAME_JIT:
		return CATEGORY_JIT;
	case FRAME_BLOCKED:
		return CATEGORY_BLOCKED;
	case FRAME_PREEMPTED:
		return CATEGORY_PREEMPTED;
	default:
		return CATEGORY_OTHER;
	}
}

static uint32_t add_symbol(struct code *code, const struct profile_frame *frame,
			   const struct function *function)
{
	struct native_symbol symbol = { .name = function->name, .library = function->library };

	if (!relative_address(frame, frame->offset - frame->symbol_offset, &symbol.address))
		symbol.address = 0;
	uint32_t id = id_for(&code->symbol_ids, (uint64_t)symbol.library << 32 | symbol.name,
			     symbol.address);

	*vec_slot(&code->symbols, id - 1) = symbol;
	return id;
}

static uint32_t add_source(struct code *code, uint32_t file, uint32_t function_id)
{
	struct function *function = &code->functions.items[function_id - 1];
	uint32_t id = id_for(&code->source_ids, file, 0);
	uint32_t count = map_get(&code->frame_counts, function_id, id) + 1;

	if (id > code->sources.count)
		vec_push(&code->sources, add_string(code, file));
	map_put(&code->frame_counts, function_id, id, count);
	if (count > function->frames_in_source) {
		function->source = id;
		function->frames_in_source = count;
	}
	return id;
}

/* The frame that an inlined one is in has a lower id, so it has been added before. */
static void add_frame(struct code *code, uint32_t id)
{
	const struct profile_frame *frame = frame_table_get(code->table, id);
	uint32_t library =
		frame->path ? id_for(&code->library_ids, frame->path, frame->build_id) : 0;
	struct code_frame result = { .function = id_for(&code->function_ids, frame->name, library),
				     .category = category_of(frame) };

	if (library > code->libraries.count)
		vec_push(&code->libraries, id);
	if (result.function > code->functions.count)
		vec_push(&code->functions, (struct function){ .name = add_string(code, frame->name),
							      .library = library });
	if (frame->file)
		result.source = add_source(code, frame->file, result.function);
	if (frame->inlined_into) {
		const struct code_frame *outer = &code->frames.items[frame->inlined_into - 1];

		result.symbol = outer->symbol;
		result.inline_depth = MIN(outer->inline_depth + 1, UINT8_MAX);
		result.category = outer->category;
	} else if (library && (frame->symbol_offset || frame->file)) {
		result.symbol =
			add_symbol(code, frame, &code->functions.items[result.function - 1]);
	}
	vec_push(&code->frames, result);
}

/* Breakpad's id is the first 16 bytes of the build id as a GUID, and then an age of 0. */
static void add_breakpad_id(struct json *json, struct bytes hex)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	char id[2 * sizeof(order) + 1];

	memset(id, '0', sizeof(id));
	for (size_t i = 0; i < 2 * sizeof(order); i++) {
		size_t digit = 2 * (size_t)order[i / 2] + i % 2;

		if (digit < hex.size)
			id[i] = (char)toupper(hex.data[digit]);
	}
	json_add_text(json, bytes_of(id, hex.size ? sizeof(id) : 0));
}

static void add_libraries(struct json *json, const struct code *code)
{
	json_each_cell(i, json, "libs", code->libraries.count) {
		const struct profile_frame *frame =
			frame_table_get(code->table, code->libraries.items[i]);
		const struct {
			const char *lead;
			uint32_t text;
		} members[] = { { "{\"name\":", frame->module },
				{ ",\"debugName\":", frame->module },
				{ ",\"path\":", frame->path },
				{ ",\"debugPath\":", frame->path },
				{ ",\"codeId\":", frame->build_id } };

		for (size_t j = 0; j < COUNT_OF(members); j++) {
			json_add(json, members[j].lead);
			json_add_text(json, text_of(code, members[j].text));
		}
		json_add(json, ",\"breakpadId\":");
		add_breakpad_id(json, text_of(code, frame->build_id));
		json_add(json, ",\"arch\":\"\"}");
	}
}

static void add_stacks(struct json *json, const stack_tree *stacks)
{
	size_t count = stacks->count - 1;

	json_begin_table(json, "stackTable");
	json_each_cell(i, json, "prefix", count)
		json_add_index(json, stacks->items[i + 1].caller, "null");
	json_each_cell(i, json, "frame", count)
		json_add_number(json, stacks->items[i + 1].frame - 1);
	json_end_table(json, count);
}

static void add_frames(struct json *json, const struct code *code)
{
	const struct code_frame *frames = code->frames.items;
	size_t count = code->frames.count;

	json_begin_table(json, "frameTable");
	json_each_cell(i, json, "func", count)
		json_add_number(json, frames[i].function - 1);
	json_each_cell(i, json, "nativeSymbol", count)
		json_add_index(json, frames[i].symbol, "null");
	json_each_cell(i, json, "inlineDepth", count)
		json_add_number(json, frames[i].inline_depth);
	json_each_cell(i, json, "category", count)
		json_add_number(json, frames[i].category);
	json_each_cell(i, json, "address", count) {
		const struct profile_frame *frame = frame_table_get(code->table, i + 1);
		uint64_t address;

		if (relative_address(frame, frame->instruction, &address))
			json_add_number(json, address);
		else
			json_add(json, "-1");
	}
	json_each_cell(i, json, "line", count) {
		uint32_t line = frame_table_get(code->table, i + 1)->line;

		if (line &&
		    frames[i].source == code->functions.items[frames[i].function - 1].source)
			json_add_number(json, line);
		else
			json_add(json, "null");
	}
	json_add_constants(json, "column", count, "null");
	json_add_constants(json, "subcategory", count, "0");
	json_add_constants(json, "innerWindowID", count, "0");
	json_end_table(json, count);
}

static void add_functions(struct json *json, const struct code *code)
{
	size_t count = code->functions.count;

	json_begin_table(json, "funcTable");
	json_each_cell(i, json, "name", count)
		json_add_number(json, code->functions.items[i].name);
	json_each_cell(i, json, "resource", count)
		json_add_index(json, code->functions.items[i].library, "-1");
	json_each_cell(i, json, "source", count)
		json_add_index(json, code->functions.items[i].source, "null");
	json_add_constants(json, "isJS", count, "false");
	json_add_constants(json, "relevantForJS", count, "false");
	json_add_constants(json, "lineNumber", count, "null");
	json_add_constants(json, "columnNumber", count, "null");
	json_end_table(json, count);
}

/* A function belongs to a resource. There is one for each library, with the same index. */
static void add_resources(struct json *json, struct code *code)
{
	static const char library_type[] = "1";
	size_t count = code->libraries.count;

	json_begin_table(json, "resourceTable");
	json_each_cell(i, json, "lib", count)
		json_add_number(json, i);
	json_each_cell(i, json, "name", count) {
		uint32_t module = frame_table_get(code->table, code->libraries.items[i])->module;

		json_add_number(json, add_string(code, module));
	}
	json_add_constants(json, "host", count, "null");
	json_add_constants(json, "type", count, library_type);
	json_end_table(json, count);
}

static void add_symbols(struct json *json, const struct code *code)
{
	size_t count = code->symbols.count;

	json_begin_table(json, "nativeSymbols");
	json_each_cell(i, json, "libIndex", count)
		json_add_number(json, code->symbols.items[i].library - 1);
	json_each_cell(i, json, "address", count)
		json_add_number(json, code->symbols.items[i].address);
	json_each_cell(i, json, "name", count)
		json_add_number(json, code->symbols.items[i].name);
	json_add_constants(json, "functionSize", count, "null");
	json_end_table(json, count);
}

static void add_sources(struct json *json, const struct code *code)
{
	json_begin_table(json, "sources");
	json_each_cell(i, json, "filename", code->sources.count)
		json_add_number(json, code->sources.items[i]);
	json_add_constants(json, "uuid", code->sources.count, "null");
	json_end_table(json, code->sources.count);
}

void firefox_add_code(struct json *json, const struct frame_table *frames,
		      const struct timeline_contents *timeline)
{
	AUTO(code_release) struct code code = { .table = frames };

	vec_each(name, &timeline->names.list)
		strings_add(&code.strings, *name);
	for (uint32_t id = 1; id < frame_table_end(frames); id++)
		add_frame(&code, id);

	add_libraries(json, &code);
	json_begin_table(json, "shared");
	add_stacks(json, &timeline->stacks);
	add_frames(json, &code);
	add_functions(json, &code);
	add_resources(json, &code);
	add_symbols(json, &code);
	add_sources(json, &code);
	json_each_cell(i, json, "stringArray", code.strings.list.count + 1)
		json_add_text(json, strings_bytes(&code.strings, i));
	json_end_object(json);
	json_add(json, ",");
}
