/*
 * What a runner needs beyond the sample stream, and could get only by repeating code that is here:
 * the names of flags, of registers and of data sources.
 *
 * Each fact is a private record of five strings that end in NUL: its kind, the id of an event, and
 * three more. The kinds that start with "define_" are the names of functions in perf's own modules.
 */
#pragma once

#include "../common/printer.h"
#include "stream/writer.h"

struct script_facts;

struct script_facts *script_facts_create(struct printer *printer, struct stream_writer *writer);
void script_facts_destroy(struct script_facts *facts);

/* To be called after the event has been put, and before the sample is. */
void script_facts_add_event(struct script_facts *facts, uint32_t event);
void script_facts_add_sample(struct script_facts *facts, const struct sample *sample);
