/* How a probe names its functions: NAME, GLOB or NAME+OFFSET. */
#pragma once

#include "../events/syntax.h"

/* Its strings last as long as the event_text. */
struct pattern {
	struct word word; /* as typed */
	const char *text; /* without the displacement */
	uint64_t displacement;
	bool is_glob, is_return;
};

MUST_CHECK struct error *pattern_parse(struct event_text *in, struct word word, bool is_return,
				       struct pattern *pattern);

bool pattern_matches(const struct pattern *pattern, const char *name);

/* A function's name with the displacement, for the caller to free. */
char *pattern_label(const struct pattern *pattern, const char *name);

/* An error if it matches more functions than can be probed in good time. */
MUST_CHECK struct error *pattern_check_count(const struct event_text *in,
					     const struct pattern *pattern, size_t count);

/* Whether a symbol is the rarely run part of a function, which is jumped to and never called. */
static inline bool is_cold_part(const char *name)
{
	const char *suffix = strstr(name, ".cold");

	return suffix && strchr(".", suffix[strlen(".cold")]);
}
