/* An event that is to be recorded: what its text asked for, and what it takes to open it. */
#pragma once

#include "event/event.h"
#include "settings.h"

struct bpf_program;
struct bpf_source;
struct event_extension;
struct probe;

enum { MOST_PRECISE = 3 };

/* A term that is given overrides the options. */
enum choice { UNSAID, NO, YES };

struct event_terms {
	uint64_t period, frequency; /* at most one is set */
	bool is_period_weak;	    /* It comes from a PMU's alias, and yields to -c. */
	enum choice time, inherit, overwrite, branches;
	uint64_t branch_type;
	bool has_method; /* call-graph= has set chain.method */
	struct chain_choice chain;
};

/* What the recorder adds to a call chain from the sample's stack dump, which it then leaves out. */
enum unwinding {
	UNWIND_NOTHING,	    /* any dump stays in the sample */
	UNWIND_LEAF,	    /* the callers that a chain of frame pointers skips at its start */
	UNWIND_WHOLE_STACK, /* all user frames */
};

struct selector {
	struct event event; /* as it is opened; see also selector_declared_event() */
	enum unwinding unwinding;
	uint64_t wanted_registers; /* those that stay in a sample that is unwound */
	size_t leader;		   /* its own index, unless it is in another's group */
	struct event_terms terms;
	/* These are the modifiers G or H, S, P and W. */
	bool has_guest_modifier, reads_counters, wants_most_precise, is_in_weak_group;
	bool is_renamed; /* its name is not the text that was typed, and is to be kept */

	bool has_own_cpus; /* its PMU exists only on these */
	bool is_uncore;	   /* and counts no task */
	u32_vec cpus;
	uint32_t core_type; /* on a hybrid CPU, that of its PMU; otherwise 0 */
	/* If a group became one for each kind of core, those share this number. Otherwise 0. */
	size_t split_group;

	char *filter;
	const char *cgroup;
	/* These two belong to the extension, and are opaque here. */
	struct probe *probe;
	struct bpf_program *program;
	bool is_of_wall_clock; /* added by --off-cpu */
	bool is_internal;      /* added only to follow tasks and mappings */
};

/* Is shown each event that could be selected. */
typedef void event_visitor(void *context, const char *name, const char *description);

struct selectors {
	VEC(struct selector) list;
	const struct event_extension *extension; /* must be set from the start */
	VEC(struct bpf_source *) sources;	 /* belongs to the extension */
};

/* Adds one with perf's defaults. It lasts until the next is added. */
struct selector *selectors_add(struct selectors *selectors, uint32_t type, uint64_t config);
void selectors_release(struct selectors *selectors);

/* Sets each leader's group_size. */
void selectors_count_groups(struct selectors *selectors);

/* Whether any of them samples one of these fields. */
bool selectors_sample(const struct selectors *selectors, uint64_t sample_type);

/* Whether the recorder unwinds for any of them. */
bool selectors_unwind(const struct selectors *selectors);
uint32_t selectors_largest_dump(const struct selectors *selectors);

/* The event as the stream has it, after any unwinding. It borrows the selector's strings. */
struct event selector_declared_event(const struct selector *selector);

static inline bool selectors_leads(const struct selectors *selectors,
				   const struct selector *selector)
{
	return selector == &selectors->list.items[selector->leader];
}

/* Those name the addresses of data, and perf needs them to find the CFI for a stack dump. */
bool selectors_need_data_mappings(const struct selectors *selectors);

/* ANDs an expression to its filter. */
void selector_add_filter(struct selector *selector, const char *expression);
