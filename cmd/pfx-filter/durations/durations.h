/*
 * The stage of --durations, which turns each entry and its exit into one sample (event/call.h).
 * It must be the first of its chain: it needs every entry and exit, and the machine as of their
 * time.
 */
#pragma once

#include "base/report.h"
#include "machine/machine.h"
#include "stage/stage.h"

struct duration_options {
	bool is_on;
	uint64_t minimum; /* in nanoseconds: shorter calls are dropped */
};

/* An option_parser for a struct duration_options: a time such as "10ms". */
struct error *durations_parse_minimum(void *options, const char *text);

struct durations;

/* The machine and the report outlive the result. */
struct durations *durations_create(const struct duration_options *options, struct machine *machine,
				   struct report *report, struct stage next);
void durations_destroy(struct durations *durations);

struct stage durations_stage(struct durations *durations);
