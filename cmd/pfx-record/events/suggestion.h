/* Finds the candidate that is closest to a misspelled name. */
#pragma once

#include "syntax.h"

struct suggestion {
	const char *typed;
	char *nearest;	 /* the best candidate so far, or NULL */
	size_t distance; /* its edit distance from `typed` */
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/*
 * Releases the suggestion, and returns "\ndid you mean 'NAME'?", or "" if nothing was close. The
 * text lasts as long as the event_text.
 */
const char *suggestion_finish(struct suggestion *suggestion, struct event_text *in);
