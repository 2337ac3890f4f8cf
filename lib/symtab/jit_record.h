/* The records by which a raw stream carries the names of generated code. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "symtab/code_names.h"

void jit_record_add_name(struct buffer *out, pid_t pid, const struct code_name *name);
/* Says that the process's perf map was read at this time. */
void jit_record_add_read(struct buffer *out, pid_t pid, uint64_t time);
