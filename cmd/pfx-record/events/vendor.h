/* The names that CPU makers give their events, through libpfm4. It takes 1 ms to start. */
#pragma once

#include "selector.h"

/*
 * Adds the event, such as "INST_RETIRED:ANY_P". If libpfm4 knows it but refuses it, `why` is set.
 */
bool vendor_add_event(struct selectors *selectors, const char *name, const char **why);

/* Visits each event of this machine's CPU, with each of its unit masks. */
void vendor_visit_events(event_visitor *visit, void *context);
