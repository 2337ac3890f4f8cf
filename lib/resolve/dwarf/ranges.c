#include "resolve/dwarf/ranges.h"

#include "base/sort.h"

bool add_range(const struct dwarf_file *file, struct code_range range, code_ranges *out)
{
	bool is_live = range.start >= dwarf_file_first_code(file) && range.start < range.end;

	if (is_live)
		vec_push(out, range);
	return is_live;
}

bool add_die_ranges(const struct dwarf_file *file, Dwarf_Die *die, uint32_t owner, code_ranges *out)
{
	struct code_range range = { .owner = owner };
	bool has_code = false;
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
		has_code |= add_range(file, range, out);
	return has_code;
}

void add_listed_ranges(const struct dwarf_file *file, struct unit_aranges listed, uint32_t owner,
		       code_ranges *out)
{
	for (struct code_range range = { .owner = owner };
	     aranges_next_range(&listed, &range.start, &range.end);)
		add_range(file, range, out);
}

const struct code_range *find_range(const code_ranges *sorted, uint64_t address)
{
	enum { OVERLAPS = 8 };
	size_t after = vec_upper_bound(sorted, start, address);

	for (size_t i = after; i-- && after - i <= OVERLAPS;) {
		if (address >= sorted->items[i].end)
			continue;
		while (i && sorted->items[i - 1].start == sorted->items[i].start &&
		       address < sorted->items[i - 1].end)
			i--;
		return &sorted->items[i];
	}
	return NULL;
}
