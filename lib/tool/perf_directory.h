/* Where an installed perf keeps its scripts and filters. */
#pragma once

/* PERF_EXEC_PATH, or else the first of the usual directories that exists, or else Debian's. */
const char *perf_directory(void);
