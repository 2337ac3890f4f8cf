/* The last stage of every pipeline: it hands the items to an output format. */
#pragma once

#include "common/format.h"

/* Prints the whole of the source to the printer's output. */
MUST_CHECK struct error *print_source(struct printer *printer, const struct format *format,
				      struct source *source);
