#include "pattern.h"

#include <fnmatch.h>

#include "base/text.h"

struct error *pattern_parse(struct event_text *in, struct word word, bool is_return,
			    struct pattern *pattern)
{
	const char *plus = strrchr(word.text, '+');
	uint64_t displacement;

	*pattern = (struct pattern){ .word = word, .text = word.text, .is_return = is_return };
	if (plus && text_parse_u64(plus + 1, &displacement)) {
		pattern->text = arena_copy(&in->words, bytes_of(word.text, plus - word.text));
		pattern->displacement = displacement;
	}
	pattern->is_glob = strpbrk(pattern->text, "*?[");
	if (is_return && pattern->displacement)
		return FAIL_AT(in, word.place, "a return probe takes a function without an offset");
	return NULL;
}

/* The names of C++ and Go functions can hold wildcards, as in main.(*T).Run. */
bool pattern_matches(const struct pattern *pattern, const char *name)
{
	return !strcmp(pattern->text, name) ||
	       (pattern->is_glob && !fnmatch(pattern->text, name, 0));
}

char *pattern_label(const struct pattern *pattern, const char *name)
{
	return pattern->displacement ? xasprintf("%s+%#lx", name, pattern->displacement)
				     : xstrdup(name);
}

struct error *pattern_check_count(const struct event_text *in, const struct pattern *pattern,
				  size_t count)
{
	enum { FUNCTIONS_MAX = 1000 }; /* The kernel takes some 50 ms to remove each probe. */

	return count <= FUNCTIONS_MAX ? NULL
				      : FAIL_AT(in, pattern->word.place,
						"this matches %zu functions, over the limit of %d",
						count, FUNCTIONS_MAX);
}
