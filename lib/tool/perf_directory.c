#include "tool/perf_directory.h"

#include <unistd.h>

#include "base/util.h"

const char *perf_directory(void)
{
	static const char *const usual[] = { "/usr/lib/perf-core", "/usr/libexec/perf-core",
					     "/usr/lib/perf", "/usr/local/libexec/perf-core" };
	const char *chosen = getenv("PERF_EXEC_PATH");

	for (size_t i = 0; !chosen && i < COUNT_OF(usual); i++)
		if (!access(usual[i], X_OK))
			chosen = usual[i];
	return chosen ?: usual[0];
}
