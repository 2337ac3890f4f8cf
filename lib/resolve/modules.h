/* Decides which binary each module of the catalog is, and keeps each build open only once. */
#pragma once

#include "machine/machine.h"
#include "resolve/binary.h"
#include "resolve/unnamed_reason.h"

struct modules;

/* The arguments must outlive the result. */
struct modules *modules_create(struct catalog *catalog, struct finder *finder);
/* Unmapping large binaries takes milliseconds, so it closes them as jobs of the pool. */
void modules_destroy(struct modules *modules, struct job_pool *pool);

/* Closes the binaries not used since the last call. Call it only after a reset of the catalog. */
void modules_close_unused(struct modules *modules);

/* See resolver_binary(). A search updates `reason`, to say why sites may be left without a name. */
struct binary *modules_find_binary(struct modules *modules, const struct module *module,
				   const struct process *process, enum unnamed_reason *reason);
