/*
 * The layout of a tracepoint's fields, as it follows the format in an event record. It lets readers
 * in other languages decode payloads without a parser of their own for the format.
 */
#pragma once

#include "machine/catalog.h"

/* Adds the layout of an event of the catalog. An event that is no tracepoint has no fields. */
void stream_add_trace_fields(const struct catalog *catalog, uint32_t event, struct buffer *out);
