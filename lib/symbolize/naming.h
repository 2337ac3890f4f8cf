/*
 * The stage that gives each site its symbol and, if asked, its source line and inlined functions.
 * It does so once for each site, before the first sample that uses the site is passed on.
 */
#pragma once

#include "resolve/resolver.h"
#include "stage/stage.h"

enum inline_choice { INLINE_IF_UNWOUND, INLINE_ALWAYS, INLINE_NEVER };

struct naming_options {
	enum inline_choice inlines;
	bool lines;
};

struct naming;

/* The machine and the resolver outlive the stage. */
struct naming *naming_create(struct machine *machine, struct resolver *resolver,
			     struct naming_options options, struct stage next);
void naming_destroy(struct naming *naming);

struct stage naming_stage(struct naming *naming);

/* Gives a notice that lists the modules with unnamed frames, if there were any. */
void naming_report(struct naming *naming, struct report *report);
