#include "functions.h"

#include <fnmatch.h>

#include "../events/suggestion.h"
#include "base/map.h"
#include "base/text.h"
#include "event/registers.h"
#include "probe.h"
#include "symtab/demangle.h"
#include "symtab/elf_symbols.h"

/* The kernel takes some 50 ms to remove each probe. */
enum { FUNCTIONS_MAX = 1000 };

struct search {
	struct event_text *in;
	struct word binary, function;
	bool is_return;
	const struct elf_file *file;
	size_t first;
	const char *pattern;
	uint64_t displacement;
	struct map probed; /* addresses */
	bool met_indirect;
};

static const char *fields(bool is_return)
{
	if (architecture_of(NULL) == ARCH_X86)
		return is_return
			       ? "retval=%ax:s64"
			       : "arg1=%di:s64 arg2=%si:s64 arg3=%dx:s64 arg4=%cx:s64 arg5=%r8:s64 arg6=%r9:s64";
	return is_return
		       ? "retval=%x0:s64"
		       : "arg1=%x0:s64 arg2=%x1:s64 arg3=%x2:s64 arg4=%x3:s64 arg5=%x4:s64 arg6=%x5:s64";
}

static void add_place(const struct search *search, const char *function, uint64_t offset)
{
	const char *kind = search->is_return ? "uretprobe" : "uprobe";
	AUTO_FREE char *name = xasprintf("%s:%s:%s", kind, search->binary.text, function);
	struct probe *probe = probe_selector(search->in->selectors, search->first, search->file,
					     name, kind, function);

	probe->is_return = search->is_return;
	vec_push(&probe->places, xasprintf("%#lx %s", offset, fields(search->is_return)));
}

static bool matches(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

/* A function goes by its name as printed, with its parameters, or as the linker has it. */
static void consider(struct search *search, const struct table_symbol *symbol,
		     struct suggestion *suggestion)
{
	AUTO_FREE char *linked = bytes_dup(bytes_of(symbol->name, strcspn(symbol->name, "@")));
	AUTO(buffer_release) struct buffer printed = {};
	uint64_t offset;

	/* The compiler's ".cold" part of a function is jumped to, and not called. */
	if (!symbol->is_code || strstr(linked, ".cold"))
		return;
	demangle(linked, strchr(search->pattern, '(') ? NAMES_WITH_SIGNATURES : NAMES_PLAIN,
		 &printed);
	if (suggestion) {
		suggestion_offer(suggestion, buffer_string(&printed));
		return;
	}
	if (!matches(search->pattern, buffer_string(&printed)) &&
	    strcmp(search->pattern, linked) != 0)
		return;
	search->met_indirect |= symbol->is_indirect;
	if (symbol->is_indirect || map_get(&search->probed, symbol->start, 0) ||
	    (search->displacement && search->displacement >= symbol->end - symbol->start) ||
	    !elf_file_offset(search->file, symbol->start + search->displacement, &offset))
		return;
	map_put(&search->probed, symbol->start, 0, true);
	if (search->displacement)
		buffer_printf(&printed, "+%#lx", search->displacement);
	if (search->probed.count <= FUNCTIONS_MAX)
		add_place(search, buffer_string(&printed), offset);
}

static struct error *refuse(struct search *search, const struct symbol_table *table,
			    bool is_stripped)
{
	struct suggestion suggestion = { search->pattern };

	if (search->met_indirect)
		return FAIL_AT(
			search->in, search->function.place,
			"'%s' only picks one of several functions when the program starts (an IFUNC)\n"
			"probe those, by a glob such as '__%s_*'",
			search->pattern, search->pattern);
	vec_each(symbol, &table->symbols)
		consider(search, symbol, &suggestion);
	return FAIL_AT(search->in, search->function.place, "%s%s has no function '%s'%s",
		       search->binary.text, is_stripped ? ", which is stripped," : "",
		       search->function.text, suggestion_finish(&suggestion, search->in));
}

static struct elf_file *open_debug_file(const struct elf_file *file)
{
	struct build_id_text id = build_id_text(&file->build_id);
	AUTO_FREE char *path = xasprintf(DEBUG_FILE_PATH, id.hex, id.hex + 2);
	AUTO_ELF struct elf_file *debug = elf_file_open(path);

	return debug && build_id_matches(&debug->build_id, &file->build_id) ? TAKE(debug) : NULL;
}

static struct error *add_by_name(struct search *search)
{
	AUTO_ELF struct elf_file *debug = open_debug_file(search->file);
	AUTO(symbol_table_release) struct symbol_table table = {};
	bool is_stripped = !elf_add_symbols(search->file, SHT_SYMTAB, &table) &&
			   !(debug && elf_add_symbols(debug, SHT_SYMTAB, &table));

	elf_add_symbols(search->file, SHT_DYNSYM, &table);
	vec_each(symbol, &table.symbols)
		consider(search, symbol, NULL);
	size_t found = search->probed.count;

	map_release(&search->probed);
	if (found > FUNCTIONS_MAX)
		return FAIL_AT(search->in, search->function.place,
			       "this matches %zu functions, over the limit of %d", found,
			       FUNCTIONS_MAX);
	return found ? NULL : refuse(search, &table, is_stripped);
}

static struct error *add_by_offset(struct search *search, uint64_t offset)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(search->file->elf, section));) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    offset - header.sh_offset < header.sh_size) {
			add_place(search, search->function.text, offset);
			return NULL;
		}
	}
	return FAIL_AT(search->in, search->function.place,
		       "%s has no code at this offset in the file", search->binary.text);
}

struct error *functions_add_events(struct event_text *in, struct word binary, struct word function,
				   bool is_return)
{
	AUTO_ELF struct elf_file *file = NULL;
	AUTO_FREE char *pattern = xstrdup(function.text);
	char *plus = strrchr(pattern, '+');
	uint64_t number;

	TRY(probe_open_binary(in, binary, &file));
	struct search search = { in,	    binary, function,
				 is_return, file,   in->selectors->list.count,
				 pattern };

	if (text_parse_u64(pattern, &number))
		return add_by_offset(&search, number);
	if (plus && text_parse_u64(plus + 1, &number)) {
		*plus = '\0';
		search.displacement = number;
	}
	if (is_return && search.displacement)
		return FAIL_AT(in, function.place, "a uretprobe goes at the start of a function");
	return add_by_name(&search);
}
