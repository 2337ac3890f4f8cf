/*
 * The file to which dwz has moved what several files' DWARF had in common. libdw would find it by
 * itself, but takes whichever has the name.
 */
#pragma once

#include "resolve/dwarf/file.h"
#include "resolve/find/finder.h"

struct dwarf_shared;

/*
 * Opens the file that `main` names, and tells libdw. If it names none, the result is empty. Close
 * the result even if this fails.
 */
MUST_CHECK struct error *dwarf_shared_open(const struct dwarf_file *main, struct finder *finder,
					   struct dwarf_shared **result);
void dwarf_shared_close(struct dwarf_shared *shared);

/*
 * The text of an attribute of a DIE, or of those that it refers to for the rest. libdw follows
 * neither DWARF 5's references to this file, nor any to one that holds nothing but strings.
 */
const char *dwarf_shared_text(const struct dwarf_shared *shared, Dwarf_Die die, unsigned attribute);
