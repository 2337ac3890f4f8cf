/*
 * Where to put probes so that they see every return of a function, and do the program no harm.
 *
 * The kernel's uretprobe replaces the return address with that of a trampoline. That kills a
 * program that unwinds, moves or switches its stack meanwhile, and it skips returns once 64 are
 * pending. So pfx probes the function's own return instructions. A tail call has none, and gets the
 * trampoline only if all the code that it can reach is known to do none of those things.
 */
#pragma once

#include "base/error.h"
#include "program.h"

struct return_site {
	uint64_t address;
	bool uses_trampoline; /* it fires when the return address that is current here is used */
};

typedef VEC(struct return_site) return_sites;

/*
 * Adds the sites of the function at `entry`: none if it never returns. The error says why there is
 * no safe way, as in "it ends with a tail call to f, which ...".
 */
MUST_CHECK struct error *returns_find(struct program *program, uint64_t entry, return_sites *sites);
