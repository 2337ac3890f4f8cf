/* --list-dlfilters */
#pragma once

#include "base/buffer.h"

/* Only a library that exports a filter's hooks is ever loaded, since loading runs its code. */
void list_filters(bool is_verbose, struct buffer *out);
