#include "symtab/table.h"

#include "base/sort.h"

void symbol_table_release(struct symbol_table *table)
{
	vec_release(&table->symbols);
}

void symbol_table_finish(struct symbol_table *table)
{
	struct table_symbol *symbols = table->symbols.items;

	vec_sort_by_key(&table->symbols);
	/* Of unsized aliases only the last keeps any bytes, and perf shows that one too. */
	for (size_t i = 1; i < table->symbols.count; i++)
		if (symbols[i - 1].is_unsized)
			symbols[i - 1].end = MIN(symbols[i - 1].end, symbols[i].start);
	/* A label inside a function names nothing. */
	struct table_symbol holder = {};
	size_t kept = 0;

	vec_each(symbol, &table->symbols) {
		if (!symbol->is_unsized)
			holder = *symbol;
		if (!symbol->is_unsized || symbol->start <= holder.start ||
		    symbol->start >= holder.end)
			symbols[kept++] = *symbol;
	}
	table->symbols.count = kept;
}

struct aliases symbol_table_search(const struct symbol_table *table, uint64_t address, int *tries)
{
	const struct table_symbol *symbols = table->symbols.items;
	size_t end = vec_upper_bound(&table->symbols, start, address);

	for (; end && *tries; --*tries) {
		size_t first = end;
		bool holds = false;

		while (first && symbols[first - 1].start == symbols[end - 1].start)
			holds |= address < symbols[--first].end;
		if (holds)
			return (struct aliases){ .symbols = symbols + first, .count = end - first };
		end = first;
	}
	return (struct aliases){};
}

struct aliases symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	return symbol_table_search(table, address, &(int){ SYMBOL_NESTING_MAX });
}

bool names_kernel_padding(const char *name)
{
	return starts_with(name, "__pfx_") || starts_with(name, "__cfi_");
}

bool names_interrupt_entry(const char *name)
{
	if (starts_with(name, "el1h_64_")) /* arm64's entries call these handlers */
		return !strstr(name, "_handler");
	return starts_with(name, "asm_exc_") || starts_with(name, "asm_sysvec_") ||
	       !strcmp(name, "asm_common_interrupt") || !strcmp(name, "asm_spurious_interrupt") ||
	       !strcmp(name, "asm_fred_entrypoint_kernel");
}

struct aliases find_frame_symbol(symbol_finder *find, void *context, uint64_t address,
				 bool is_return)
{
	struct aliases aliases = find(context, address - is_return);

	if (is_return && (!aliases.count || names_kernel_padding(aliases.symbols->name)))
		return find(context, address);
	return aliases;
}

const struct table_symbol *symbol_table_find_name(const struct symbol_table *table,
						  const char *name)
{
	vec_each(symbol, &table->symbols)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}
