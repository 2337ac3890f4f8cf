/* From the kernel's records of tasks, mappings and losses to sideband records. */
#pragma once

#include "decode/map_times.h"
#include "machine/machine.h"
#include "raw/header.h"

/* The kind of sideband record that a raw record makes, or 0. */
enum sideband_kind sideband_kind_of(const struct raw_record *record);

/*
 * Fills in those fields of `sideband` that need neither the header nor the machine. They point into
 * the record and into `scratch`. Returns false if the record is of another type, or is too short.
 */
bool parse_sideband(const struct event *event, const struct raw_record *record,
		    struct buffer *scratch, struct sideband *sideband, struct raw_origin *origin);

/* The same, and then completes the sideband record and applies it to the machine. */
bool decode_sideband(const struct raw_header *header, uint32_t event,
		     const struct raw_record *record, struct machine *machine,
		     struct map_times *times, struct buffer *scratch, struct sideband *sideband);
