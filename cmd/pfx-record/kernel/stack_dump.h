/* Shortens the stack dump inside a sample record. */
#pragma once

#include "raw/layout.h"

/* The kernel's numbers for two of this machine's registers. */
#ifdef __x86_64__
enum { STACK_REGISTER = 7, PC_REGISTER = 8 };
#else
enum { STACK_REGISTER = 31, PC_REGISTER = 32 };
#endif

/* Parses the record if it is a sample with a stack dump. */
static inline bool stack_dump_find(const struct event *event, const struct raw_record *record,
				   struct raw_sample *raw)
{
	return record->type == PERF_RECORD_SAMPLE && raw_parse_sample(event, record, NULL, raw) &&
	       raw->stack_at;
}

/* The address at which its dump starts. */
uint64_t stack_dump_address(const struct event *event, const struct raw_sample *raw);

/*
 * Copies such a record with only the first `size` bytes of its dump, rounded down to whole words,
 * and returns its new size. `to` may overlap the record if it starts no later.
 */
size_t stack_dump_copy_truncated(const struct raw_record *record, const struct raw_sample *raw,
				 size_t size, char *to);
