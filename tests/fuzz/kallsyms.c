/* A copy of /proc/kallsyms. */
#include "symtab/kallsyms.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(kallsyms_release) struct kallsyms symbols = {};
	struct table_symbol found;

	kallsyms_parse(&symbols, bytes_of(data, size));
	vec_each(entry, &symbols.entries)
		for (int is_return = 0; is_return < 2; is_return++)
			if (kallsyms_find(&symbols, entry->start, is_return, &found) &&
			    (found.start > entry->start || found.end < entry->start))
				abort();
	return 0;
}
