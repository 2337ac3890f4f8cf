/*
 * .debug_aranges, which lists the addresses of units. That is far quicker to read than the units'
 * own DIEs, but a unit is listed only if its compiler saw fit: gcc does, and clang does not.
 */
#pragma once

#include "base/cursor.h"

/* What is listed for one unit. */
struct unit_aranges {
	uint64_t unit; /* the offset of its header in .debug_info */
	uint8_t address_size;
	struct cursor ranges;
};

/* Takes the next unit's list from the section. False at the end, or at any damage. */
bool aranges_next_unit(struct cursor *section, struct unit_aranges *unit);
/* False at the end of the list. A range may be empty. */
bool aranges_next_range(struct unit_aranges *unit, uint64_t *start, uint64_t *end);
