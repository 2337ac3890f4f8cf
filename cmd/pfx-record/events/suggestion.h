/* Finds the candidate that is closest to a misspelled name. */
#pragma once

#include "syntax.h"

struct suggestion {
	const char *typed;
	char *nearest;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* "\ndid you mean 'NAME'?", or "" if nothing was close. It lasts as long as the event_text. */
const char *suggestion_finish(struct suggestion *suggestion, struct event_text *in);
