/* An event's attributes in the words of `perf evlist -v`. */
#pragma once

#include "event/event.h"

/* Adds "type: 1 (software), size: 136, ...", with `equals` in place of ": ". */
void event_add_attr_text(const struct event *event, const char *equals, struct buffer *out);

/* Adds the whole line: the name, a colon and the attributes. */
void event_add_verbose_line(const struct event *event, struct buffer *out);

/* Adds a line with an event's name or, for a leader, "group{its,members}". They follow it. */
void event_add_group_line(const struct event *leader, struct buffer *out);
