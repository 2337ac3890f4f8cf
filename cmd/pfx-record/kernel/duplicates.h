/*
 * A thread that starts while the recorder attaches may get the events twice: by inheritance, and
 * directly. It then writes every record twice. The first instance that it is seen to use counts.
 */
#pragma once

#include "author.h"

/* NULL if no thread of this recording can have its events twice. */
struct duplicates *duplicates_create(const struct recording *recording);
void duplicates_destroy(struct duplicates *duplicates);

/* Call this for each batch, before asking about its records. */
void duplicates_begin_batch(struct duplicates *duplicates, struct bytes records);
bool duplicates_include(struct duplicates *duplicates, const struct raw_record *record,
			const struct author *author);
