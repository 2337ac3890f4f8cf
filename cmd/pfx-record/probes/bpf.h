/* BPF programs as events: "prog.o" and "prog.c/map:NAME.value=1/". */
#pragma once

#include "../events/syntax.h"
#include "base/map.h"

/* Whether the text starts with the name of a .c or a .o file. */
bool bpf_is_source(const char *text);

/*
 * Takes the name and its terms, compiles the file if need be, and adds an event for each program
 * that says where it attaches. One for "perf_event" goes to the event before it.
 */
MUST_CHECK struct error *bpf_add_events(struct event_text *in);

void bpf_source_destroy(struct bpf_source *source);

/* Loads the programs into the kernel, and sets the values of their maps. */
MUST_CHECK struct error *bpf_source_load(struct bpf_source *source);

/* Tells a source about an event that has been opened, in case a term puts it in a map. */
MUST_CHECK struct error *bpf_source_offer_event(struct bpf_source *source, const char *name,
						uint32_t cpu, int fd);
/* An error if a map is to hold an event that is not among these. */
MUST_CHECK struct error *bpf_source_check_events(const struct bpf_source *source,
						 const struct selectors *selectors);

int bpf_descriptor_of(const struct bpf_program *program);

/* Adds the size of each function of each loaded program, by its address. That takes root. */
void bpf_add_code_sizes(struct map *sizes);
