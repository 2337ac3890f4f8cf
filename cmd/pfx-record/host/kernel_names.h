/* Puts into the stream where the kernel is, and those of its symbols that the samples hit. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

struct kernel_names;

/*
 * `layout` is the event whose layout made-up records have, and outlives the result. kallsyms is not
 * read until the first address is added.
 */
struct kernel_names *kernel_names_create(const struct event *layout);
void kernel_names_destroy(struct kernel_names *names);

/* Adds the records that a reader still needs to name the address, or the call before it. */
void kernel_names_add(struct kernel_names *names, uint64_t address, struct buffer *out);

/* The kernel has announced generated code itself. */
void kernel_names_note_code(struct kernel_names *names, uint64_t address, uint64_t size);
