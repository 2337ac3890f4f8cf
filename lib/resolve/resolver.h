/* From a site to its symbol, inlined functions and source line. */
#pragma once

#include "resolve/binary.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/find/kernel.h"
#include "resolve/generated.h"

/* What was found for one module of the catalog. */
struct module_files {
	bool has_binary_been_sought, has_table_been_sought;
	int32_t sought_in; /* the process whose own view of the files was tried last */
	struct binary *binary;
	struct kernel_table kernel;
	const struct table_symbol *image_reference; /* Where a vmlinux has the kernel's base. */
	enum unnamed_reason reason;
};

struct resolver {
	struct machine *machine;
	struct finder finder;
	enum name_style style;
	struct kernel_symbols kernels;
	struct generated_code generated;

	struct map binaries;		  /* by build id or by inode, so that each is loaded once */
	VEC(struct binary *) overwritten; /* which others may point into until the next reset */
	unsigned resets;
	bool has_assumed;

	/* These hold ids of the catalog. */
	VEC(struct module_files) modules;
	struct map strings; /* by the address of a name or path in a binary's tables */

	struct buffer name;
	source_frames frames;
};

/* The arguments outlive the resolver, which must not move. */
void resolver_init(struct resolver *resolver, struct machine *machine,
		   const struct search_options *options, struct report *report);
void resolver_release(struct resolver *resolver);

/* To be called for each ITEM_RESET. */
void resolver_reset(struct resolver *resolver);

/* If the sideband record maps a kernel whose symbols will be needed, starts to read them. */
void resolver_prefetch(struct resolver *resolver, const struct sideband *sideband);

/*
 * `process` is one that has the module mapped. While it lives, files that were deleted or are in
 * its container can be reached through it.
 */
struct binary *resolver_binary(struct resolver *resolver, const struct module *module,
			       const struct process *process);

/*
 * Fills in what the site lacks of `wanted`: SITE_NAMED, SITE_LINED and SITE_INLINED. The site need
 * not be the catalog's own. Generated code is left to resolver_name_generated().
 */
void resolver_describe(struct resolver *resolver, struct site *site, unsigned wanted,
		       const struct process *process);

/* Gives a site in generated code the symbol that it had at that time, if it has none. */
void resolver_name_generated(struct resolver *resolver, struct site *site, uint64_t time);

/* Why the last site in this module that was left without a name has none. */
enum unnamed_reason resolver_unnamed_reason(struct resolver *resolver, uint32_t module);
