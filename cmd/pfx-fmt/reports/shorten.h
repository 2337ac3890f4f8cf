/* Fitting names into the columns of a terminal. The text is valid UTF-8 without controls. */
#pragma once

#include "base/buffer.h"

/* How many columns the text takes. */
size_t text_width(struct bytes text);

/* How many bytes at one end of the text fit in `width` columns. */
size_t fitting_size(struct bytes text, size_t width, bool is_from_end);

/* Adds as much of a name as fits: first the arguments of its templates go, and then its middle. */
void add_shortened(struct buffer *out, struct bytes name, size_t width);
