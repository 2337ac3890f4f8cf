/* Finds the kallsyms of a recorded kernel: the user's copy, the running kernel's, or perf's. */
#pragma once

#include "machine/catalog.h"
#include "resolve/find/finder.h"
#include "symtab/kallsyms.h"

struct kernel_symbols;

/* `given_path` is that of --kallsyms, or NULL. It must outlive the result. */
struct kernel_symbols *kernel_symbols_create(const char *given_path);
void kernel_symbols_destroy(struct kernel_symbols *kernels);

/* Starts to read what a kernel image will need, in another thread. */
void kernel_symbols_prefetch(struct kernel_symbols *kernels, const struct host *host,
			     const struct module *image);

/* Whether kernel_symbols_find() might have to wait for that. */
bool kernel_symbols_are_loading(const struct kernel_symbols *kernels);

struct kernel_table {
	const struct kallsyms *symbols; /* NULL if none were found */
	uint64_t shift; /* an offset in the module plus this is an address among the symbols */
	bool is_hidden; /* it is the running kernel, but this user may not see its addresses */
};

/* `module` is the image itself, or one of its modules. */
struct kernel_table kernel_symbols_find(struct kernel_symbols *kernels, const struct host *host,
					const struct module *image, const struct module *module);
