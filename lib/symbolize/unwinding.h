/* The stage that unwinds each stack dump into the sample's call chain, and drops the dump. */
#pragma once

#include "io/input.h"
#include "resolve/resolver.h"
#include "stage/stage.h"

struct unwinding_options {
	uint32_t max_stack; /* longer call chains are truncated */
	bool keeps_stacks;  /* passes the dumps on */
};

struct unwinding;

/* The machine, its input and the resolver outlive the stage. */
struct unwinding *unwinding_create(struct machine *machine, const struct input *input,
				   struct resolver *resolver, struct unwinding_options options,
				   struct stage next);
void unwinding_destroy(struct unwinding *unwinding);

struct stage unwinding_stage(struct unwinding *unwinding);

/* Gives notices about the call chains that were truncated or had no callers, if there were any. */
void unwinding_report(const struct unwinding *unwinding, struct report *report);
