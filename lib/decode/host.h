/* From a recording's header to the host and the events of a catalog. */
#pragma once

#include <sys/stat.h>

#include "machine/catalog.h"
#include "raw/header.h"

/* A raw stream is of one host, and an event's id is its index in the header plus one. */
enum { RAW_HOST = 1 };

/* Gives the catalog what the header says so far. `file` is the status of the recording's file. */
void describe_recording(struct raw_header *header, const struct stat *file,
			struct catalog *catalog);
