/* A call (event/call.h) as strace prints it: `open("/absent", O_RDONLY) = -1 ENOENT <0.000012>`. */
#pragma once

#include "event/call.h"
#include "event/sample.h"

struct call_text;

/* NULL if the format is not that of a call. The tracepoint outlives the result. */
struct call_text *call_text_create(const struct tracepoint *tracepoint, bool is_syscall);
void call_text_destroy(struct call_text *text);

/* Adds the text. Its strings are quoted, but the names in a damaged stream may need escaping. */
void call_text_add(const struct call_text *text, const struct sample *sample, bool nanoseconds,
		   struct buffer *out);
