#include "machine/cgroups.h"

static void release_paths(struct map *paths)
{
	for (struct map_entry *entry = NULL; (entry = map_next(paths, entry));)
		free(entry->pointer);
	map_release(paths);
}

void cgroups_release(struct cgroups *cgroups)
{
	release_paths(&cgroups->recent);
	release_paths(&cgroups->older);
}

void cgroups_add(struct cgroups *cgroups, uint32_t host, uint64_t id, const char *path)
{
	char *copy = xstrdup(path); /* first, because `path` may be about to be freed */

	if (cgroups->recent.count >= CGROUPS_KEPT) {
		release_paths(&cgroups->older);
		cgroups->older = cgroups->recent;
		cgroups->recent = (struct map){};
	}
	free(map_get_pointer(&cgroups->recent, host, id));
	map_put_pointer(&cgroups->recent, host, id, copy);
}

const char *cgroups_find(struct cgroups *cgroups, uint32_t host, uint64_t id)
{
	const char *path = map_get_pointer(&cgroups->recent, host, id);
	const char *older = path ? NULL : map_get_pointer(&cgroups->older, host, id);

	if (!older)
		return path;
	cgroups_add(cgroups, host, id, older);
	return map_get_pointer(&cgroups->recent, host, id);
}
