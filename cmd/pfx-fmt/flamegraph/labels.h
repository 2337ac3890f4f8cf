/* The parts of a long name that tell it apart, for boxes that have no room for all of it. */
#pragma once

#include "base/buffer.h"

/* For "std::map<int, int>::find(int)::{lambda#1}", these are as follows. */
struct short_names {
	struct bytes qualified; /* "map::find::{lambda#1}" */
	struct bytes function;	/* "find" */
};

/* The results point into `storage`, whose contents are replaced, or into the name. */
struct short_names shorten_name(const char *name, struct buffer *storage);

/* Adds as much of a name as fits in 4 columns or more, as XML. chart.js has the same rule. */
void add_label(struct buffer *out, const char *name, bool is_code, size_t columns);
