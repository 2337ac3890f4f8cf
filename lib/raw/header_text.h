/* A recording's header in the words of `perf script --header`. */
#pragma once

#include <time.h>

#include "raw/header.h"

/* `captured` is the time of the file's last change. */
void raw_header_add_text(const struct raw_header *header, time_t captured, struct buffer *out);
