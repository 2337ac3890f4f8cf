#include "generic.h"

#include "event/names.h"

static bool find_named(const char *name, struct generic_event *event)
{
	for (const struct named_event *named = named_events; named->name; named++) {
		if (!strcmp(name, named->name) || !strcmp(name, named->alias ?: named->name)) {
			*event = (struct generic_event){ named->type, named->config };
			return true;
		}
	}
	return false;
}

/* Takes the longest spelling of one part, and the dash after it. Returns its value, or -1. */
static int take_cache_word(const char **at, enum cache_part part)
{
	const struct cache_word *word;
	size_t longest = 0;
	int found = -1;

	for (int value = 0; (word = cache_word(part, value)); value++) {
		for (size_t i = 0; i < COUNT_OF(word->spellings) && word->spellings[i]; i++) {
			size_t length = strlen(word->spellings[i]);

			if (length > longest && !strncasecmp(*at, word->spellings[i], length) &&
			    (!(*at)[length] || ((*at)[length] == '-' && (*at)[length + 1]))) {
				longest = length;
				found = value;
			}
		}
	}
	*at += longest + (longest && (*at)[longest]);
	return found;
}

static bool find_cache(const char *name, struct generic_event *event)
{
	AUTO(buffer_release) struct buffer usual_name = {};
	int unit = take_cache_word(&name, CACHE_UNIT),
	    operation = take_cache_word(&name, CACHE_OPERATION);
	int result = take_cache_word(&name, CACHE_RESULT);

	if (operation < 0) /* the last two come in either order */
		operation = take_cache_word(&name, CACHE_OPERATION);
	if (unit < 0 || *name)
		return false;
	*event = (struct generic_event){ PERF_TYPE_HW_CACHE,
					 unit | MAX(operation, 0) << 8 | MAX(result, 0) << 16 };
	return cache_event_name(event->config, &usual_name);
}

static bool find_raw(const char *name, struct generic_event *event)
{
	if (name[0] != 'r')
		return false;
	const char *digits = name + (starts_with(name, "r0x") ? 3 : 1);
	size_t length = strspn(digits, "0123456789abcdefABCDEF");

	*event = (struct generic_event){ PERF_TYPE_RAW, strtoull(digits, NULL, 16) };
	return length && length <= 16 && !digits[length];
}

bool find_generic_event(const char *name, struct generic_event *event)
{
	return find_named(name, event) || find_cache(name, event) || find_raw(name, event);
}
