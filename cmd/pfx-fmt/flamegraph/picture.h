/* The flame graph as plain SVG, for a viewer that runs no scripts. It has the widest boxes. */
#pragma once

#include "../summaries/summary.h"

enum { PICTURE_WIDTH = 1200 };

struct picture;

/* The summary outlives the picture. */
struct picture *picture_create(const struct summary *summary);
void picture_destroy(struct picture *picture);

size_t picture_height(const struct picture *picture);
void picture_draw(const struct picture *picture, struct buffer *out);
