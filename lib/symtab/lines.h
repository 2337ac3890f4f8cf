/* The lines of the text files that name code: kallsyms and JIT maps, however they were saved. */
#pragma once

#include "base/cursor.h"

/*
 * Takes the next whole line off `text`, without its line end and the space around it. A last line
 * without a newline may be truncated, so it stays in `text`.
 */
bool next_line(struct cursor *text, struct cursor *line);

/* Takes a hexadecimal number, with or without 0x, and the space that must follow it. */
bool take_hex(struct cursor *line, uint64_t *value);

void skip_space(struct cursor *line);
