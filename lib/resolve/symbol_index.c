#include "resolve/symbol_index.h"

#include "base/arena.h"

enum {
	SYMBOLS_PER_SLICE = 8, /* on average */
	WORTH_A_JOB = 100000,  /* symbols */
};

/* The symbols that start in one stretch of addresses. */
struct slice {
	uint32_t last; /* the number of the last, with which its chain starts; or 0 */
	bool may_have_sized, may_have_stubs, is_sorted;
	uint32_t count; /* This and the next are set once it is sorted. */
	struct table_symbol *symbols;
};

/* Symbols are numbered from 1: those of .symtab, those of .dynsym, and the others. */
struct symbol_index {
	struct symbol_sources sources;
	size_t symtab_count, dynsym_count;
	struct symbol_table stubs;
	bool has_read_stubs;

	uint64_t start; /* of the first slice, which also has all that lies before */
	unsigned shift; /* from a distance to a number of slices */
	struct slice *slices;
	size_t slice_count;
	uint32_t *previous; /* by number: the one before it in the same slice, or 0 */

	struct job chaining; /* has those two until it is done */

	struct arena sorted;
	struct symbol_table all;

	/* These are scratch space. */
	u32_vec chain;
	struct symbol_table scratch;
};

static size_t slice_of(const struct symbol_index *index, uint64_t address)
{
	return MIN((MAX(address, index->start) - index->start) >> index->shift,
		   index->slice_count - 1);
}

/* False for a symbol that names nothing. */
static bool read_symbol(const struct symbol_index *index, size_t number,
			struct table_symbol *symbol)
{
	const struct symbol_sources *sources = &index->sources;
	size_t at = number - 1;

	if (at < index->symtab_count)
		return symbol_section_read(sources->symtab, at, symbol);
	at -= index->symtab_count;
	if (at < index->dynsym_count)
		return symbol_section_read(sources->dynsym, at, symbol);
	*symbol = sources->others.symbols.items[at - index->dynsym_count];
	return true;
}

static void plan_slices(struct symbol_index *index, size_t symbol_count)
{
	const struct elf_file *layout = index->sources.layout;
	uint64_t size = 0;

	if (layout && layout->segments.count) {
		index->start = layout->segments.items[0].address;
		size = vec_last(&layout->segments).address + vec_last(&layout->segments).size -
		       index->start;
	}
	while (index->shift < 63 && size >> index->shift > symbol_count / SYMBOLS_PER_SLICE)
		index->shift++;
	index->slice_count = (size >> index->shift) + 1;
	index->slices = xcalloc(index->slice_count, sizeof(*index->slices));
}

static void mark_stubs(struct symbol_index *index, const struct elf_file *code)
{
	GElf_Shdr header;

	for (size_t i = 0; code && elf_plt_sections[i]; i++)
		if (elf_file_section(code, elf_plt_sections[i], &header))
			for (size_t slice = slice_of(index, header.sh_addr);
			     slice <= slice_of(index, header.sh_addr + header.sh_size); slice++)
				index->slices[slice].may_have_stubs = true;
}

static inline void chain_symbol(struct symbol_index *index, size_t number, uint64_t start,
				bool is_unsized)
{
	struct slice *slice = &index->slices[slice_of(index, start)];

	index->previous[number] = slice->last;
	slice->last = number;
	slice->may_have_sized |= !is_unsized;
}

static void chain_section(struct symbol_index *index, const struct symbol_section *section,
			  size_t first_number)
{
	uint64_t start;
	bool is_unsized;

	for (size_t i = 0, count = symbol_section_count(section); i < count; i++)
		if (symbol_section_place(section, i, &start, &is_unsized))
			chain_symbol(index, first_number + i, start, is_unsized);
}

static void chain_symbols(void *context)
{
	struct symbol_index *index = context;
	size_t number = 1 + index->symtab_count + index->dynsym_count;

	chain_section(index, index->sources.symtab, 1);
	chain_section(index, index->sources.dynsym, 1 + index->symtab_count);
	vec_each(symbol, &index->sources.others.symbols)
		chain_symbol(index, number++, symbol->start, symbol->is_unsized);
}

enum { SIZED = 1, UNSIZED = 2 };

/* Adds a slice's symbols in the order of their numbers, and returns the kinds that were there. */
static unsigned add_slice(struct symbol_index *index, size_t slice, struct symbol_table *table)
{
	struct table_symbol symbol;
	unsigned kinds = 0;

	for (size_t number = index->slices[slice].last; number; number = index->previous[number]) {
		vec_push(&index->chain, number);
		if (number <= index->symtab_count)
			symbol_section_prefetch(index->sources.symtab, number - 1);
		else if (number <= index->symtab_count + index->dynsym_count)
			symbol_section_prefetch(index->sources.dynsym,
						number - 1 - index->symtab_count);
	}
	while (index->chain.count) {
		if (read_symbol(index, index->chain.items[--index->chain.count], &symbol)) {
			vec_push(&table->symbols, symbol);
			kinds |= symbol.is_unsized ? UNSIZED : SIZED;
		}
	}
	return kinds;
}

/* An unsized symbol depends on the sized one before it, and on any that comes next. */
static void add_neighbors(struct symbol_index *index, size_t slice, struct symbol_table *table)
{
	for (size_t before = slice; before--;)
		if (index->slices[before].may_have_sized &&
		    (add_slice(index, before, table) & SIZED))
			break;
	for (size_t after = slice + 1; after < index->slice_count; after++)
		if (add_slice(index, after, table))
			break;
}

/* The part of a sorted table that starts in a slice. */
static struct aliases part_in_slice(const struct symbol_index *index, size_t slice,
				    const struct symbol_table *table)
{
	uint64_t start = index->start + ((uint64_t)slice << index->shift);
	uint64_t last = start + ((1ULL << index->shift) - 1);
	size_t first = slice ? vec_upper_bound(&table->symbols, start, start - 1) : 0;
	size_t end = slice + 1 < index->slice_count ? vec_upper_bound(&table->symbols, start, last)
						    : table->symbols.count;

	return first < end ? (struct aliases){ .symbols = table->symbols.items + first,
					       .count = end - first }
			   : (struct aliases){};
}

static void finish_table(const struct symbol_index *index, struct symbol_table *table,
			 const struct table_symbol *stubs, size_t stub_count)
{
	const struct unwind_table *cfi = index->sources.cfi;

	symbol_table_finish(table);
	/* Otherwise it would name the functions after it that have no symbol, as after `strip`. */
	vec_each(symbol, &table->symbols)
		if (symbol->is_unsized)
			symbol->end =
				MIN(symbol->end, unwind_table_next_function(cfi, symbol->start));
	for (size_t i = 0; i < stub_count; i++)
		vec_push(&table->symbols, stubs[i]);
	if (stub_count)
		symbol_table_finish(table);
}

static symbol_finder find;

static void read_stubs(struct symbol_index *index)
{
	if (index->has_read_stubs || !index->sources.code)
		return;
	index->has_read_stubs = true;
	index->stubs = elf_plt_symbols(index->sources.code, find, index);
	/* Naming them may have sorted their own slices. */
	vec_each(stub, &index->stubs.symbols)
		index->slices[slice_of(index, stub->start)].is_sorted = false;
}

static NEVER_INLINE void sort_slice(struct symbol_index *index, size_t number)
{
	struct slice *slice = &index->slices[number];
	struct symbol_table *table = &index->scratch;

	if (slice->may_have_stubs)
		read_stubs(index);
	struct aliases stubs = part_in_slice(index, number, &index->stubs);

	table->symbols.count = 0;
	if (add_slice(index, number, table) & UNSIZED)
		add_neighbors(index, number, table);
	finish_table(index, table, stubs.symbols, stubs.count);

	struct aliases own = part_in_slice(index, number, table);

	slice->symbols =
		own.count ? arena_copy(&index->sorted,
				       bytes_of(own.symbols, own.count * sizeof(*own.symbols)))
			  : NULL;
	slice->count = own.count;
	slice->is_sorted = true;
}

static struct aliases find(void *context, uint64_t address)
{
	struct symbol_index *index = context;
	struct aliases found = {};
	int tries = SYMBOL_NESTING_MAX;

	for (size_t number = slice_of(index, address) + 1; number-- && tries && !found.count;) {
		struct slice *slice = &index->slices[number];

		if (!slice->is_sorted)
			sort_slice(index, number);
		found = symbol_table_search(
			&(struct symbol_table){
				.symbols = { .items = slice->symbols, .count = slice->count } },
			address, &tries);
	}
	return found;
}

bool symbol_index_is_loading(const struct symbol_index *index)
{
	return !job_is_done(&index->chaining);
}

struct aliases symbol_index_find(struct symbol_index *index, uint64_t address, bool is_return)
{
	job_finish(&index->chaining);
	return find_frame_symbol(find, index, address, is_return);
}

const struct symbol_table *symbol_index_table(struct symbol_index *index)
{
	if (index->all.symbols.count)
		return &index->all;
	job_finish(&index->chaining);
	read_stubs(index);
	for (size_t slice = 0; slice < index->slice_count; slice++)
		add_slice(index, slice, &index->all);
	finish_table(index, &index->all, index->stubs.symbols.items, index->stubs.symbols.count);
	return &index->all;
}

struct symbol_index *symbol_index_create(struct symbol_sources sources, struct job_pool *pool)
{
	struct symbol_index *index = xcalloc(1, sizeof(*index));

	*index = (struct symbol_index){ .sources = sources,
					.symtab_count = symbol_section_count(sources.symtab),
					.dynsym_count = symbol_section_count(sources.dynsym) };
	size_t count = index->symtab_count + index->dynsym_count + sources.others.symbols.count;

	plan_slices(index, count);
	mark_stubs(index, sources.code);
	index->previous = xreallocarray(NULL, 1 + count, sizeof(*index->previous));
	job_start(&index->chaining, count > WORTH_A_JOB ? pool : NULL, chain_symbols, index);
	return index;
}

void symbol_index_destroy(struct symbol_index *index)
{
	if (!index)
		return;
	job_finish(&index->chaining);
	symbol_section_close(index->sources.symtab);
	symbol_section_close(index->sources.dynsym);
	symbol_table_release(&index->sources.others);
	symbol_table_release(&index->stubs);
	symbol_table_release(&index->scratch);
	symbol_table_release(&index->all);
	arena_release(&index->sorted);
	free(index->slices);
	free(index->previous);
	vec_release(&index->chain);
	free(index);
}
