#include "resolve/dwarf/aranges.h"

#include <dwarf.h>

bool aranges_next_unit(struct cursor *section, struct unit_aranges *unit)
{
	const uint8_t *start = section->at;
	uint64_t size = cursor_u32(section);
	bool is_long = size == DWARF3_LENGTH_64_BIT;
	struct cursor in = cursor_of(cursor_bytes(section, is_long ? cursor_u64(section) : size),
				     section->swap);
	uint16_t version = cursor_u16(&in);

	unit->unit = is_long ? cursor_u64(&in) : cursor_u32(&in);
	unit->address_size = cursor_u8(&in);
	uint8_t segment_size = cursor_u8(&in);

	if (version != 2 || segment_size || (unit->address_size != 4 && unit->address_size != 8))
		return false;
	cursor_skip(&in, -(uint64_t)(in.at - start) % (2ULL * unit->address_size));
	unit->ranges = in;
	return !in.overrun;
}

bool aranges_next_range(struct unit_aranges *unit, uint64_t *start, uint64_t *end)
{
	*start = cursor_uint(&unit->ranges, unit->address_size);
	*end = *start + cursor_uint(&unit->ranges, unit->address_size);
	return !unit->ranges.overrun;
}
