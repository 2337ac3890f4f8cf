/*
 * The paths of cgroups, by their hosts and ids. A zeroed table is empty.
 *
 * The kernel does not report that a cgroup is removed. So that memory stays bounded, a cgroup is
 * forgotten when it has gone unused while CGROUPS_KEPT others were added or used.
 */
#pragma once

#include "base/map.h"

enum { CGROUPS_KEPT = 1 << 16 };

struct cgroups {
	struct map recent, older; /* of paths, which they own */
};

void cgroups_release(struct cgroups *cgroups);

void cgroups_add(struct cgroups *cgroups, uint32_t host, uint64_t id, const char *path);

/* NULL if the cgroup is unknown. The result lasts until the next call. */
const char *cgroups_find(struct cgroups *cgroups, uint32_t host, uint64_t id);
