/* How the process gets its memory. */
#pragma once

#include <stddef.h>

/*
 * A run is often over in 50 ms, of which page faults would take a fifth. This puts the start of the
 * heap in huge pages, and keeps freed memory there for reuse.
 */
void tune_malloc(void);

/* Asks for huge pages where this memory has room for them. */
void prefer_huge_pages(void *start, size_t size);
