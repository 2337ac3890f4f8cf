/*
 * The file to which dwz has moved what several files' DWARF had in common. libdw would find it by
 * itself, but takes whichever has the name.
 */
#pragma once

#include "resolve/dwarf/file.h"
#include "resolve/find/finder.h"

/* A zeroed one stands for none. */
struct dwarf_shared {
	struct dwarf_file dwarf;
	struct bytes strings;
};

/* Opens the one that `main` names, if any, and tells libdw. Close it even if this fails. */
MUST_CHECK struct error *dwarf_shared_open(struct dwarf_shared *shared,
					   const struct dwarf_file *main, struct finder *finder);
void dwarf_shared_close(struct dwarf_shared *shared);

/*
 * The text of an attribute of a DIE, or of those that it refers to for the rest. libdw follows
 * neither DWARF 5's references to this file, nor any to one that holds nothing but strings.
 */
const char *dwarf_shared_text(const struct dwarf_shared *shared, Dwarf_Die die, unsigned attribute);
