/*
 * A library to preload. Before the first read of another process's mappings, it creates the file
 * "go", and waits for "swapped": see swap_library.c.
 */
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

int open(const char *path, int flags, int mode)
{
	int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open");

	if (!fnmatch("/proc/[0-9]*/maps", path, 0)) {
		fclose(fopen("go", "w"));
		while (access("swapped", F_OK))
			usleep(1000);
	}
	return real(path, flags, mode);
}
