/* Finds the kallsyms of a recorded kernel: the user's copy, the running kernel's, or perf's. */
#pragma once

#include <pthread.h>

#include "machine/catalog.h"
#include "resolve/finder.h"
#include "symtab/kallsyms.h"

struct kallsyms_file {
	char *path;
	bool is_to_be_cached;
	struct symbol_table table;
	pthread_t loader;
	bool is_loading;
	atomic_bool stop, is_loaded;
};

struct kernel_symbols {
	const struct finder *finder;
	VEC(struct kallsyms_file *) files;
	char *cached; /* the path of kernel_cache.h's copy, if it is good */
};

void kernel_symbols_release(struct kernel_symbols *kernels);

/* Starts to read what a kernel image will need, in another thread. */
void kernel_symbols_prefetch(struct kernel_symbols *kernels, const struct host *host,
			     const struct module *image);

/* Whether kernel_symbols_find() might have to wait for that. */
bool kernel_symbols_are_loading(const struct kernel_symbols *kernels);

/* A table, and what to add to an offset in the module to get an address in the table. */
struct kernel_table {
	const struct symbol_table *table; /* or NULL */
	uint64_t shift;
	bool is_hidden; /* it is the running kernel, but this user may not see its addresses */
};

/* `module` is the image itself, or one of its modules. */
struct kernel_table kernel_symbols_find(struct kernel_symbols *kernels, const struct host *host,
					const struct module *image, const struct module *module);
