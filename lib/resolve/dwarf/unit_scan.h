/*
 * Finds the functions among the DIEs of one unit. Nearly all DIEs are types and declarations, which
 * this skips several times as fast as libdw. It does not call libdw, so any thread can scan a unit.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

/* A unit as it is stored. */
struct raw_unit {
	struct bytes section; /* that holds it */
	uint64_t start, root; /* the offsets there of its header and of its first DIE */
	struct bytes abbreviations;
	uint16_t version;
	uint8_t address_size, offset_size;
	bool swap;
};

/* Asks libdw where the unit of a root DIE is. If it cannot tell, the unit is empty. */
struct raw_unit raw_unit_of(Dwarf_Die *root);

struct scanned_function {
	uint64_t offset; /* of its DIE in the section */
	/* Both are 0 if the DIE refers to other sections for them, as for dwarf_ranges(). */
	uint64_t start, end;
};

typedef VEC(struct scanned_function) scanned_functions;

/* Functions are nearly always in the unit or a namespace. Lambdas and methods may lie deeper. */
enum scan_depth { SCAN_NOTHING, SCAN_NAMESPACES, SCAN_EVERYTHING };

/* Adds the functions that have code, in the order of their DIEs, up to any damage. */
void scan_unit(const struct raw_unit *unit, enum scan_depth depth, scanned_functions *out);
