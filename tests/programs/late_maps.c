/*
 * A library to preload. Before the file $LATE_MAPS is opened, it creates the file "go", and waits
 * for "swapped": see swap_library.c.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int open(const char *path, int flags, int mode)
{
	int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open");

	if (!strcmp(path, getenv("LATE_MAPS") ?: "")) {
		fclose(fopen("go", "w"));
		while (access("swapped", F_OK))
			usleep(1000);
	}
	return real(path, flags, mode);
}
