/* CFI for a Go binary, made from the frame sizes in its runtime's table. */
#pragma once

#include "symtab/go_table.h"

/* Fills an empty buffer with a .debug_frame. It stays empty unless `machine` is x86-64 or arm64. */
void go_cfi_write(const struct go_table *table, uint16_t machine, struct buffer *out);
