/* The places where files are kept by their build id, and the options that add to them. */
#pragma once

#include "cli/options.h"
#include "resolve/find/debuginfod.h"
#include "symtab/demangle.h"
#include "symtab/elf.h"

struct search_options {
	const char *symfs, *kallsyms, *vmlinux;
	string_vec debug_directories;
	bool signatures, no_demangle;
	bool is_offline; /* debuginfod is never asked, and its variables are left alone */
};

/* Rows for a tool's table of options. */
#define SEARCH_OPTIONS(options)                                                                    \
	OPTION_STRING(0, "symfs", "DIR", &(options)->symfs,                                        \
		      "also look for each recorded path under DIR"),                               \
		OPTION_STRINGS(0, "debug-dir", "DIR", &(options)->debug_directories,               \
			       "look for build ids anywhere under DIR; repeatable"),               \
		OPTION_STRING(0, "kallsyms", "FILE", &(options)->kallsyms,                         \
			      "a copy of the recorded kernel's /proc/kallsyms"),                   \
		OPTION_STRING('k', "vmlinux", "FILE", &(options)->vmlinux,                         \
			      "the recorded kernel's image"),                                      \
		OPTION_SET(0, "signatures", &(options)->signatures,                                \
			   "keep parameter lists in names"),                                       \
		OPTION_SET(0, "no-demangle", &(options)->no_demangle,                              \
			   "leave C++ and Rust names mangled")

/* An error if one of the paths does not exist. */
MUST_CHECK struct error *search_options_check(const struct search_options *options);
void search_options_release(struct search_options *options);

struct finder;

/* The arguments must outlive the finder. */
struct finder *finder_create(const struct search_options *options, struct report *report);
void finder_destroy(struct finder *finder);

const struct search_options *finder_options(const struct finder *finder);
struct report *finder_report(const struct finder *finder);

/* Receives a path that may not exist. It returns true to end the search. */
typedef bool path_taker(void *context, const char *path);

/* Each of these returns true if the search was ended. */

/* Offers a path that is made by printf: under --symfs, and then as it is. */
bool finder_try(const struct finder *finder, path_taker *take, void *context, const char *format,
		...) PRINTF(4);
/* Offers a file of perf's build-id cache: "elf", "debug", "vdso" or "kallsyms". */
bool finder_try_cache(const struct build_id *id, const char *name, path_taker *take, void *context);
/* Offers the system's debug files, pfx's and perf's caches, and what --debug-dir holds. */
bool finder_try_build_id(struct finder *finder, const struct build_id *id, path_taker *take,
			 void *context);
/* Offers a file from debuginfod. `name` is for messages. */
bool finder_try_download(struct finder *finder, enum download what, const struct build_id *id,
			 const char *name, path_taker *take, void *context);
