/* A copy of /proc/kallsyms. */
#include "symtab/kallsyms.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(symbol_table_release) struct symbol_table table = {};

	kallsyms_parse(&table, bytes_of(data, size));
	symbol_table_finish(&table);
	vec_each(symbol, &table.symbols)
		if (symbol->end > symbol->start && !symbol_table_find(&table, symbol->start).count)
			abort();
	return 0;
}
