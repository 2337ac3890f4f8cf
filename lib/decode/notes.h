/* From the kernel's records of tasks, mappings and losses to notes. */
#pragma once

#include "machine/machine.h"
#include "raw/header.h"

/* The kind of note that a type of record makes, or 0. */
enum note_kind note_kind_of(const struct raw_record *record);

/*
 * Fills all of the note that the record alone gives. False if the record makes no note, or is too
 * short. The note points into the record and into `scratch`.
 */
bool parse_note(const struct event *event, const struct raw_record *record, struct buffer *scratch,
		struct note *note, struct raw_origin *origin);

/* The same, and then completes the note and applies it to the machine. */
bool decode_note(const struct raw_header *header, uint32_t event, const struct raw_record *record,
		 struct machine *machine, struct buffer *scratch, struct note *note);
