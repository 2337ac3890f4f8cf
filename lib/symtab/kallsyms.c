#include "symtab/kallsyms.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "base/sort.h"
#include "os/file.h"
#include "os/text_file.h"
#include "symtab/lines.h"

void kallsyms_release(struct kallsyms *symbols)
{
	if (symbols->mapping.data) {
		munmap((void *)symbols->mapping.data, symbols->mapping.size);
	} else {
		vec_release(&symbols->entries);
		buffer_release(&symbols->names);
	}
	*symbols = (struct kallsyms){};
}

struct parser {
	struct kallsyms *symbols;
	uint64_t module;     /* a hash of the name of the last line's module, or 0 for the image */
	size_t module_start; /* the first of that module's entries */
};

static void add_line(struct parser *parser, struct cursor line)
{
	struct kallsyms *symbols = parser->symbols;
	struct kallsyms_entry entry = { .name = symbols->names.size };

	if (!take_hex(&line, &entry.start) || !entry.start)
		return;
	char type = (char)cursor_u8(&line), kind = (char)(type | 0x20);
	const uint8_t *after_type = line.at;

	skip_space(&line);
	entry.is_code = kind == 't' || kind == 'w';
	if (line.at == after_type || !cursor_left(&line) || *line.at == '$' ||
	    (!entry.is_code && kind != 'd' && kind != 'b'))
		return;
	entry.binding = type == 'W' ? STB_WEAK : type == kind ? STB_LOCAL : STB_GLOBAL;
	entry.is_in_module = line.end[-1] == ']';
	buffer_add_bytes(&symbols->names, cursor_rest(&line));
	if (entry.is_in_module) {
		const char *name = buffer_string(&symbols->names) + entry.name;
		size_t length = strcspn(name, " \t");
		uint64_t module = hash_bytes(bytes_of_string(name + length));

		if (module != parser->module)
			parser->module_start = symbols->entries.count;
		parser->module = module;
		symbols->names.size = entry.name + length;
	}
	buffer_add_char(&symbols->names, '\0');
	vec_push(&symbols->entries, entry);
}

/* Takes the whole lines, and returns their size. */
static size_t add_lines(struct parser *parser, struct bytes text)
{
	struct cursor rest = cursor_of(text, false), line;

	while (next_line(&rest, &line))
		add_line(parser, line);
	return text.size - cursor_left(&rest);
}

/*
 * A last line without a newline may have lost part of its name. A module's symbols are not listed
 * by address, so if the list stops among them, any of the others may have a missing neighbour.
 */
static void add_last_line(struct parser *parser, struct bytes text)
{
	struct kallsyms *symbols = parser->symbols;
	size_t first_unusable = parser->module ? parser->module_start : symbols->entries.count;
	AUTO(buffer_release) struct buffer ended = {};
	struct cursor rest, line;

	buffer_add_bytes(&ended, text);
	buffer_add_char(&ended, '\n');
	rest = cursor_of(buffer_bytes(&ended), false);
	if (!next_line(&rest, &line) || !cursor_left(&line))
		return;
	add_line(parser, line);
	for (size_t i = first_unusable; line.end[-1] != ']' && i < symbols->entries.count; i++)
		symbols->entries.items[i].is_unusable = true;
}

static void finish(struct parser *parser, struct bytes text)
{
	size_t used = add_lines(parser, text);

	if (used < text.size)
		add_last_line(parser, bytes_of(text.data + used, text.size - used));
	vec_sort_by_key(&parser->symbols->entries);
}

void kallsyms_parse(struct kallsyms *symbols, struct bytes text)
{
	symbols->is_copy = true;
	finish(&(struct parser){ .symbols = symbols }, text);
}

bool kallsyms_load(struct kallsyms *symbols, const char *path, const atomic_bool *stop)
{
	enum {
		STEP = 64 * KIB,
		USUAL_COUNT = 1 << 17,
		USUAL_LENGTH = 24,
	};
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer text = {};
	struct parser parser = { .symbols = symbols };
	ssize_t got = -1;

	symbols->is_copy = strcmp(path, PROC_KALLSYMS) != 0;
	/* Growing to these sizes step by step would waste as much memory again. */
	vec_reserve(&symbols->entries, USUAL_COUNT);
	buffer_room(&symbols->names, (size_t)USUAL_COUNT * USUAL_LENGTH);
	while (fd >= 0 && !(stop && *stop) && text.size < STEP &&
	       (got = TEMP_FAILURE_RETRY(read(fd, buffer_room(&text, STEP), STEP))) > 0) {
		text.size += got;
		if (text_is_wide(buffer_bytes(&text)) &&
		    !(file_read_rest(fd, &text) && text_to_utf8(&text)))
			return false;
		buffer_drop(&text, add_lines(&parser, buffer_bytes(&text)));
	}
	finish(&parser, buffer_bytes(&text));
	return !got;
}

static const char *name_of(const struct kallsyms *symbols, const struct kallsyms_entry *entry)
{
	return entry->name < symbols->names.size ? symbols->names.data + entry->name : "";
}

/* Whether lines seem to be missing between an entry and the next, which may be NULL. */
static bool precedes_gap(const struct kallsyms *symbols, const struct kallsyms_entry *entry,
			 const struct kallsyms_entry *next)
{
	/* The kernel's largest functions have under 30 KiB, and the padding before one 64 bytes. */
	enum { FUNCTION_MAX = 32 * KIB, PADDING_MAX = 64 };
	uint64_t size = next ? next->start - entry->start : UINT64_MAX;

	if (names_kernel_padding(name_of(symbols, entry)))
		return size > PADDING_MAX;
	if (entry->is_in_module)
		return false;
	return entry->is_code ? size > FUNCTION_MAX : !next || next->is_in_module;
}

/* Of several names for an address, the last is the one that perf shows too. */
static struct table_symbol symbol_at(const struct kallsyms *symbols, uint64_t address)
{
	enum { PAGE = 4096, FIRST_BYTES = 8 };
	size_t after = vec_upper_bound(&symbols->entries, start, address);

	if (!after)
		return (struct table_symbol){};
	const struct kallsyms_entry *entry = &symbols->entries.items[after - 1];
	const struct kallsyms_entry *next = after < symbols->entries.count ? entry + 1 : NULL;

	if (entry->is_unusable)
		return (struct table_symbol){ .start = entry->start };
	/* Nothing says where a module's last symbol ends, and unnamed code may follow it. */
	uint64_t end = ALIGN_UP(entry->start + (entry->is_in_module ? 64 * KIB : 16 * MIB), PAGE);

	if (symbols->is_copy && precedes_gap(symbols, entry, next))
		end = entry->start + FIRST_BYTES;
	return (struct table_symbol){ .start = entry->start,
				      .end = next ? MIN(end, next->start) : end,
				      .name = name_of(symbols, entry),
				      .binding = entry->binding };
}

static struct aliases find_in_table(void *table, uint64_t address)
{
	return symbol_table_find(table, address);
}

bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, bool is_return,
		   struct table_symbol *found)
{
	struct table_symbol near[2] = { symbol_at(symbols, address - is_return) };

	near[1] = address < near[0].end ? near[0] : symbol_at(symbols, address);
	struct symbol_table table = {
		.symbols = { .items = near, .count = near[0].start < near[1].start ? 2 : 1 }
	};
	struct aliases aliases = find_frame_symbol(find_in_table, &table, address, is_return);

	if (aliases.count)
		*found = *aliases.symbols;
	return aliases.count;
}

uint64_t kallsyms_address_of(const struct kallsyms *symbols, const char *name)
{
	vec_each(entry, &symbols->entries)
		if (!strcmp(name_of(symbols, entry), name))
			return entry->start;
	return 0;
}
