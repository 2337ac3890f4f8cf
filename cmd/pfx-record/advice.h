/* The options of perf record that pfx-record does not have. */
#pragma once

/* For `advise` of struct command_line. */
char *advise_on_perf_option(const char *option);
