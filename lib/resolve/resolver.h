/*
 * Finds a site's symbol, inlined functions and source line. This directory has these other parts,
 * and each uses only those listed after it:
 *
 *	modules.h	decides which binary a module of the catalog is
 *	binary.h	one build and its debug files
 *	generated.h	names from JIT compilers
 *	go_source.h	lines and inlined functions from Go's own table
 *	unwind/		CFI, and the walk through one stack
 *	dwarf/		source lines and inlined functions
 *	find/		where files are kept, and whether a file is the recorded one
 *
 * The resolver notices a reset of the catalog by itself. It then closes the binaries that were not
 * used since the reset before, so nothing that it returns may be kept across a reset.
 */
#pragma once

#include "machine/machine.h"
#include "resolve/binary.h"
#include "resolve/unnamed_reason.h"

struct resolver;

/* The arguments must outlive the resolver. */
struct resolver *resolver_create(struct machine *machine, const struct search_options *options,
				 struct report *report);
void resolver_destroy(struct resolver *resolver);

/* If the sideband record maps a kernel whose symbols will be needed, starts to read them. */
void resolver_prefetch(struct resolver *resolver, const struct sideband *sideband);
/* Whether any thread is still reading symbols or DWARF. */
bool resolver_is_loading(const struct resolver *resolver);

/*
 * The binary that a module is, or NULL. `process` is one that has the module mapped. While it
 * lives, files that were deleted or are in its container can be reached through it.
 */
struct binary *resolver_binary(struct resolver *resolver, const struct module *module,
			       const struct process *process);

/*
 * Fills in what the site lacks of `wanted`: SITE_NAMED, SITE_LINED and SITE_INLINED. The site need
 * not be the catalog's own. Generated code is left to resolver_name_generated().
 */
void resolver_describe(struct resolver *resolver, struct site *site, unsigned wanted,
		       const struct process *process);
/*
 * The same, unless that means waiting for another thread to read symbols or DWARF. It then returns
 * false, and resolver_describe() is to follow.
 */
bool resolver_try_describe(struct resolver *resolver, struct site *site, unsigned wanted,
			   const struct process *process);

/* See generated_code_revision() and generated_code_describe(). */
uint64_t resolver_generated_revision(struct resolver *resolver, uint64_t time);
const struct code_name *resolver_name_generated(struct resolver *resolver, struct site *site,
						uint64_t time);

/* Why the last site in this module that was left without a name has none. */
enum unnamed_reason resolver_unnamed_reason(struct resolver *resolver, uint32_t module);
