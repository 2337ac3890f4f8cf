#include "symtab/kallsyms.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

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

static void add_line(struct kallsyms *symbols, struct cursor line)
{
	struct kallsyms_entry entry = { .name = symbols->names.size };

	if (!take_hex(&line, &entry.start) || !entry.start)
		return;
	char type = (char)cursor_u8(&line), kind = (char)(type | 0x20);
	const uint8_t *after_type = line.at;

	skip_space(&line);
	if (line.at == after_type || !cursor_left(&line) || *line.at == '$' ||
	    (kind != 't' && kind != 'w' && kind != 'd' && kind != 'b'))
		return;
	entry.binding = type == 'W' ? STB_WEAK : type == kind ? STB_LOCAL : STB_GLOBAL;
	entry.is_in_module = line.end[-1] == ']';
	buffer_add_bytes(&symbols->names, cursor_rest(&line));
	if (entry.is_in_module)
		symbols->names.size =
			entry.name + strcspn(buffer_string(&symbols->names) + entry.name, " \t");
	buffer_add_char(&symbols->names, '\0');
	vec_push(&symbols->entries, entry);
}

/* Returns the size of the whole lines, which are those that it takes. */
static size_t add_lines(struct kallsyms *symbols, struct bytes text)
{
	struct cursor rest = cursor_of(text, false), line;

	while (next_line(&rest, &line))
		add_line(symbols, line);
	return text.size - cursor_left(&rest);
}

void kallsyms_parse(struct kallsyms *symbols, struct bytes text)
{
	size_t used = add_lines(symbols, text), count = symbols->entries.count;
	AUTO(buffer_release) struct buffer last = {};

	if (used < text.size) {
		buffer_add(&last, text.data + used, text.size - used);
		buffer_add_char(&last, '\n');
		add_lines(symbols, buffer_bytes(&last));
	}
	if (symbols->entries.count > count)
		symbols->is_cut = vec_last(&symbols->entries).is_cut = true;
	vec_sort_by_key(&symbols->entries);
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
	ssize_t got = -1;

	/* Growing to these sizes would leave as much again in holes. */
	vec_reserve(&symbols->entries, USUAL_COUNT);
	buffer_room(&symbols->names, (size_t)USUAL_COUNT * USUAL_LENGTH);
	while (fd >= 0 && !(stop && *stop) && text.size < STEP &&
	       (got = TEMP_FAILURE_RETRY(read(fd, buffer_room(&text, STEP), STEP))) > 0) {
		text.size += got;
		if (text_is_wide(buffer_bytes(&text)) &&
		    !(file_read_rest(fd, &text) && text_to_utf8(&text)))
			return false;
		buffer_drop(&text, add_lines(symbols, buffer_bytes(&text)));
	}
	kallsyms_parse(symbols, buffer_bytes(&text));
	return !got;
}

static const char *name_of(const struct kallsyms *symbols, const struct kallsyms_entry *entry)
{
	return entry->name < symbols->names.size ? symbols->names.data + entry->name : "";
}

/* Of several names for an address, the last is the one that perf shows too. */
static struct table_symbol symbol_at(const struct kallsyms *symbols, uint64_t address)
{
	enum { PAGE = 4096 };
	size_t next = vec_upper_bound(&symbols->entries, start, address);
	const struct kallsyms_entry *entry = next ? &symbols->entries.items[next - 1] : NULL;

	if (!entry || entry->is_cut)
		return (struct table_symbol){ entry ? entry->start : 0 };
	/* Nothing says where a module's last symbol ends, and unnamed code may follow it. */
	uint64_t end = ALIGN_UP(entry->start + (entry->is_in_module ? 64 * KIB : 16 * MIB), PAGE);

	if (next < symbols->entries.count)
		end = MIN(end, symbols->entries.items[next].start);
	return (struct table_symbol){ entry->start, end, name_of(symbols, entry), entry->binding };
}

bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, bool is_return,
		   struct table_symbol *found)
{
	struct table_symbol near[] = { symbol_at(symbols, address - is_return),
				       symbol_at(symbols, address) };
	struct symbol_table table = { { near, near[0].start < near[1].start ? 2 : 1 } };
	struct aliases aliases = symbol_table_find_code(&table, address, is_return);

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
