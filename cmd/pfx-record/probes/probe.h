/*
 * Probes in user programs. They are made in tracefs, since an inherited event on the uprobe PMU
 * makes the traced program's fork() fail.
 *
 * Nothing may stay behind. Each recorder puts its probes in a group named after its user, and ends
 * by removing every probe in such a group that is not in use: its own, and those of any recorder
 * that was killed. The kernel refuses to remove one that is open, and a lock covers the moment
 * between making a probe and opening it.
 */
#pragma once

#include "../events/syntax.h"
#include "symtab/elf.h"

struct probe {
	int file; /* the binary: tracefs takes /proc/self/fd/N, but no path with a space */
	bool is_return;
	char *name;	   /* in tracefs */
	string_vec places; /* owned: "0xOFFSET ARGUMENT...", for each place that it is at */
};

void probe_destroy(struct probe *probe);

/* Opens a binary by its path, or by the name of a program or a library. */
MUST_CHECK struct error *probe_open_binary(const struct event_text *in, struct word name,
					   struct elf_file **file);

/*
 * The probe of that name among the selectors from `first` on, which is added if there is none.
 * `system` and `short_name` are what scripts know it by.
 */
struct probe *probe_selector(struct selectors *selectors, size_t first, const struct elf_file *file,
			     const char *name, const char *system, const char *short_name);

/* Creates the probes, and gives their selectors ids and formats. `lock` is -1 if there are none. */
MUST_CHECK struct error *probes_create(struct selectors *selectors, int *lock);

/* To be called once this recorder's events are closed. */
void probes_remove_unused(const struct selectors *selectors);
