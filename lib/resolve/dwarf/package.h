/*
 * A .dwp package, which holds the .dwo files of a binary's split DWARF. libdw reads none before
 * version 0.191, and then only beside a file that it has opened itself.
 *
 * So a unit is taken out of the package into a .dwo file in memory. A split unit's addresses are
 * in the binary, and libdw joins the two only by following the path in a skeleton unit. It is
 * therefore given stand-ins for the binary's skeletons, whose path leads to that file.
 */
#pragma once

#include "resolve/dwarf/file.h"

struct dwarf_package;

/* NULL unless the file is a package with units of this build. `main` must outlive the result. */
struct dwarf_package *dwarf_package_open(const struct dwarf_file *main, const char *path);
void dwarf_package_close(struct dwarf_package *package);

/*
 * Finds the root of the split unit for one of `main`'s skeletons. It lasts as long as the package.
 */
bool dwarf_package_find_unit(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *root);
