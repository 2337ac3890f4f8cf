/* The letters after an event or a group: ":upp". */
#pragma once

#include "syntax.h"

bool are_modifiers(const char *letters);

/* Applies them to the selectors from `first` on. A group's add to those that its events have. */
MUST_CHECK struct error *apply_modifiers(const struct event_text *in, struct word letters,
					 size_t first, bool is_group);
