#include "os/cache.h"

#include <sys/stat.h>
#include <unistd.h>

bool file_is_own(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) && status.st_uid == geteuid();
}

char *cache_path(const char *name, bool creates_directories)
{
	const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	const char *root = chosen ?: home;

	if (!file_is_own(root))
		return NULL;
	char *path = xasprintf("%s%s/pfx/%s", root, chosen ? "" : "/.cache", name);

	for (char *slash = path + strlen(root);
	     creates_directories && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return path;
}
