#include "machine/runtime.h"

#include "base/util.h"

/* The names are like python3.12, python3.13t and libpython3.11.so.1.0. */
static enum runtime python_of(const char *name)
{
	enum { FIRST_WITH_STUBS = 12 };
	const char *program = starts_with(name, "lib") ? name + strlen("lib") : name;

	if (starts_with(program, "python2."))
		return RUNTIME_OLD_PYTHON;
	if (!starts_with(program, "python3."))
		return RUNTIME_NONE;
	long minor = strtol(program + strlen("python3."), NULL, 10);

	if (minor <= 0)
		return RUNTIME_NONE;
	return minor < FIRST_WITH_STUBS ? RUNTIME_OLD_PYTHON : RUNTIME_PYTHON;
}

/* The kernel marks the path of a file that has been replaced, as by an upgrade. */
static inline bool is_named(const char *name, const char *wanted)
{
	return starts_with(name, wanted) &&
	       (!name[strlen(wanted)] || !strcmp(name + strlen(wanted), " (deleted)"));
}

enum runtime runtime_of_file(const char *path)
{
	const char *name = basename(path);

	if (is_named(name, "java") || is_named(name, "libjvm.so"))
		return RUNTIME_JAVA;
	if (is_named(name, "node") || is_named(name, "nodejs") || starts_with(name, "libnode.so"))
		return RUNTIME_NODE;
	if (is_named(name, "dotnet") || is_named(name, "libcoreclr.so"))
		return RUNTIME_DOTNET;
	return python_of(name);
}
