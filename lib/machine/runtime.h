/* The language runtimes that need help to show their functions, known by the files they map. */
#pragma once

enum runtime {
	RUNTIME_NONE,
	RUNTIME_JAVA,
	RUNTIME_NODE,
	RUNTIME_DOTNET,
	RUNTIME_PYTHON,	    /* 3.12 or later */
	RUNTIME_OLD_PYTHON, /* which cannot show its functions at all */
	RUNTIMES,
};

/* The runtime that a program or a library is, going by its name. */
enum runtime runtime_of_file(const char *path);
