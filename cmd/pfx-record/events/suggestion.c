#include "suggestion.h"

#include <ctype.h>

/* The Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO_FREE size_t *row = xcalloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (tolower((unsigned char)*a) !=
						      tolower((unsigned char)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t length = strlen(suggestion->typed), allowed = length / 3 + 1;
	const char *colon = strchr(candidate, ':');

	if (length > 256)
		return;
	/* "sched_switch" is close to "sched:sched_switch". */
	size_t distance = colon && !strcmp(colon + 1, suggestion->typed) ? 1
			  : strlen(candidate) > length + allowed
				  ? SIZE_MAX
				  : edit_distance(suggestion->typed, candidate);

	if (distance <= allowed && (!suggestion->nearest || distance < suggestion->distance)) {
		string_replace(&suggestion->nearest, candidate);
		suggestion->distance = distance;
	}
}

const char *suggestion_finish(struct suggestion *suggestion, struct event_text *in)
{
	AUTO_FREE char *nearest = TAKE(suggestion->nearest);
	AUTO_FREE char *question = nearest ? xasprintf("\ndid you mean '%s'?", nearest) : NULL;

	return arena_copy(&in->words, bytes_of_string(question ?: ""));
}
