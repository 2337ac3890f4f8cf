/* Finds the kallsyms of a recorded kernel: the user's copy, the running kernel's, or perf's. */
#pragma once

#include <pthread.h>

#include "machine/catalog.h"
#include "resolve/find/finder.h"
#include "symtab/kallsyms.h"

struct kallsyms_file {
	char *path;
	bool is_to_be_cached;
	struct kallsyms symbols;
	pthread_t loader;
	bool is_loading;
	atomic_bool stop, is_loaded;
};

struct kernel_symbols {
	const struct finder *finder;
	VEC(struct kallsyms_file *) files;
	struct kallsyms cached; /* the running kernel's image, if kallsyms_cache.h has it */
	bool has_tried_cache;
};

void kernel_symbols_release(struct kernel_symbols *kernels);

/* Starts to read what a kernel image will need, in another thread. */
void kernel_symbols_prefetch(struct kernel_symbols *kernels, const struct host *host,
			     const struct module *image);

/* Whether kernel_symbols_find() might have to wait for that. */
bool kernel_symbols_are_loading(const struct kernel_symbols *kernels);

/* Symbols, and what to add to an offset in the module to get an address among them. */
struct kernel_table {
	const struct kallsyms *symbols; /* or NULL */
	uint64_t shift;
	bool is_hidden; /* it is the running kernel, but this user may not see its addresses */
};

/* `module` is the image itself, or one of its modules. */
struct kernel_table kernel_symbols_find(struct kernel_symbols *kernels, const struct host *host,
					const struct module *image, const struct module *module);
