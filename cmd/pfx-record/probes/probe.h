/*
 * Probes in programs and in the kernel. They are made in tracefs, since an inherited event on the
 * uprobe PMU makes the traced program's fork() fail.
 *
 * Nothing may stay behind. Each recorder puts its probes in groups named after its user, and ends
 * by removing every probe in such a group that is not in use: its own, and those of any recorder
 * that was killed. The kernel refuses to remove a probe that is open, and a lock covers the time
 * between making a probe and opening it.
 */
#pragma once

#include "../events/syntax.h"
#include "base/report.h"
#include "fields.h"
#include "symtab/elf.h"

/* What an event is called. Scripts know it by `system` and `short_name`. */
struct probe_name {
	const char *full, *system, *short_name;
};

/* One place at which a probe fires. */
struct probe_place {
	const struct elf_file *file; /* NULL for the kernel */
	const char *location;	     /* as tracefs takes it: an offset in the file, or a symbol */
	bool uses_trampoline;	     /* it is a uretprobe or a kretprobe in the kernel's sense */
	const probe_fields *fields;
};

/*
 * Adds a place to the request's event of this name, or adds such an event. The places of an event
 * must be of one kind and have the same fields, so one name can come to have several events.
 */
MUST_CHECK struct error *probe_add_place(struct probe_request *request, struct probe_name name,
					 struct probe_place place);

/* Keeps a notice for probes_report_missed(). The request must have added an event. */
void probe_note_omission(struct probe_request *request, const char *notice);

void probe_destroy(struct probe *probe);

/* Opens a binary by its path, or by the name of a program or a library. `in` may be NULL. */
MUST_CHECK struct error *probe_open_binary(const struct event_text *in, struct word name,
					   struct elf_file **file);

/* Finds tracefs, or says why this user cannot make such probes on this kernel. */
MUST_CHECK struct error *probes_check_support(bool in_kernel, const char **directory);

/*
 * Creates the probes, and gives their selectors ids and formats. `lock` is to be closed once the
 * events are open; it is -1 if there are no probes.
 */
MUST_CHECK struct error *probes_create(struct selectors *selectors, int *lock);

/* Gives notices of the functions that a glob left out, and of hits that the kernel missed. */
void probes_report_missed(const struct selectors *selectors, struct report *report);

/* To be called once this recorder's events are closed. */
void probes_remove_unused(const struct selectors *selectors);
