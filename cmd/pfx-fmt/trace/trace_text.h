/* A tracepoint's payload as text, by the quickest way that its format allows. */
#pragma once

#include "../common/printer.h"

struct trace_text;

struct trace_text *trace_text_create(struct printer *printer);
void trace_text_destroy(struct trace_text *text);

/* To be called for each ITEM_EVENT. */
void trace_text_forget(struct trace_text *text, uint32_t event);

/* Adds the text as it is, for a caller that has its own way of escaping. */
void trace_text_add_raw(struct trace_text *text, const struct sample *sample, struct buffer *out);

/*
 * Adds the text, with control characters escaped. With `keeps_lines`, the line breaks and tabs of a
 * format or of a dumped buffer stay, as in perf, unless what follows could pass for a sample.
 */
void trace_text_add(struct trace_text *text, const struct sample *sample, bool keeps_lines,
		    struct buffer *out);

/* The function that a sample's payload mentions at an address, or NULL. */
const char *trace_function(struct printer *printer, const struct sample *sample, uint64_t address,
			   uint64_t *start);
