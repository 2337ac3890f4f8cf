/* Fitting names into the columns of a terminal. The text is valid UTF-8 without controls. */
#pragma once

#include "base/buffer.h"

/* How many columns the text takes. */
size_t text_width(struct bytes text);

/* Adds as much of a name as fits: first the arguments of its templates go, and then its middle. */
void add_shortened(struct buffer *out, struct bytes name, size_t width);
