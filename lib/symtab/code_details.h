/*
 * What a jitdump says about a function besides its name: its source lines and its CFI. They are
 * packed into one run of bytes, which travels with the name and holds no absolute address.
 * pfx-stream(5) gives the layout.
 */
#pragma once

#include "base/buffer.h"

/* With the longest name, this much still fits into a record. */
#define CODE_DETAILS_MAX (31 * KIB)

/* The line of the code from `offset` up to the next entry. */
struct code_line {
	uint32_t offset, number;
	const char *path;
};

typedef VEC(struct code_line) code_lines;

/* Replaces what `out` holds. A part that does not fit is left out. The lines are sorted. */
void code_details_pack(struct buffer *out, struct bytes eh_frame, const code_lines *lines);

/* An .eh_frame that is meant to lie after the code, at the next multiple of 8 bytes; or nothing. */
struct bytes code_details_eh_frame(struct bytes details);

/* The line at an offset in the code. Its path is NULL if there is none. */
struct code_line code_details_line(struct bytes details, uint64_t offset);
