/* Turns the errno with which the kernel refused something into a message that names a remedy. */
#pragma once

#include "../events/selector.h"

/* Whether the machine lacks the event, or cannot sample it. */
bool refusal_means_absent(int cause);
/* Whether the event was typed with more p than the machine supports. */
bool refusal_means_too_precise(const struct selector *selector, int cause);

/* `selector` is NULL where even an event that counts nothing was refused. */
MUST_CHECK struct error *explain_refusal(const struct settings *settings,
					 const struct selector *selector, int cause);

MUST_CHECK struct error *explain_filter_refusal(const struct selector *selector, int cause);
MUST_CHECK struct error *explain_ring_refusal(size_t size, size_t count, int cause);
