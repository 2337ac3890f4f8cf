#include "environment.h"

#include "jvm.h"
#include "machine/runtime.h"

/* A runtime takes the last of two options that disagree, so the user's come after these. */
static void prepend_options(const char *variable, const char *options)
{
	const char *own = getenv(variable);
	AUTO_FREE char *all = own && *own ? xasprintf("%s %s", options, own) : xstrdup(options);

	setenv(variable, all, true);
}

static void set_default(const char *variable, const char *value)
{
	const char *own = getenv(variable);

	setenv(variable, value, !own || !*own);
}

/* .NET reads each setting under two prefixes, and prefers DOTNET_. */
static void set_dotnet_default(const char *setting, const char *value)
{
	AUTO_FREE char *variable = xasprintf("DOTNET_%s", setting);
	AUTO_FREE char *older = xasprintf("COMPlus_%s", setting);

	if (!getenv(older))
		set_default(variable, value);
}

void environment_enable_jit_names(void)
{
	/* Without the first option, a Java that has no perf map would refuse to start. */
	prepend_options(
		"JAVA_TOOL_OPTIONS",
		"-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
		"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit " JVM_LISTENS_AT_START);
	prepend_options("NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack");
	set_dotnet_default("PerfMapEnabled", "3"); /* a perf map, and no jitdump */
	set_dotnet_default("ReadyToRun", "0");	   /* Precompiled code is in no map. */
	/* Otherwise a running loop is moved to a second frame, which hides its method's caller. */
	set_dotnet_default("TC_QuickJitForLoops", "0");
	set_default("PYTHONPERFSUPPORT", "1");
}

bool command_keeps_frame_pointers(const char *command)
{
	enum runtime runtime = runtime_of_file(command);

	return runtime == RUNTIME_JAVA || runtime == RUNTIME_NODE || runtime == RUNTIME_DOTNET;
}
