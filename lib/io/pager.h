/*
 * Keeps the pages of a mapped file in place around a reader that goes through it once. A thread
 * maps those that lie ahead, which saves the reader its page faults, and lets go of those behind.
 */
#pragma once

#include "base/util.h"

struct pager;

/* NULL if the file is too small to gain by it. Destroy the pager before the mapping. */
struct pager *pager_create(struct bytes mapping);
void pager_destroy(struct pager *pager);

/* The reader has come this far. */
void pager_advance(struct pager *pager, size_t position);
