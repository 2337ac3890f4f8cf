/* The modifiers: the letters after an event or a group, as in ":upp". */
#pragma once

#include "syntax.h"

bool are_modifiers(const char *letters);

/*
 * Applies modifiers to the selectors from `first` on. Those of a group are added to the ones that
 * its events already have.
 */
MUST_CHECK struct error *apply_modifiers(const struct event_text *in, struct word letters,
					 size_t first, bool is_group);
