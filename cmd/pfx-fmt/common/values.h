/*
 * The values that text and tables spell alike, as perf script does. Names are added as they are,
 * and each format escapes the result once, in its own way.
 */
#pragma once

#include "base/text.h"
#include "printer.h"

static inline void add_address(struct buffer *out, uint64_t address)
{
	buffer_add_string(out, "0x");
	text_add_hex(out, address, 0);
}

/* The nine or six digits that follow add_whole_seconds(). */
static inline void add_decimals(struct buffer *out, uint64_t time, bool nanoseconds)
{
	uint32_t fraction = time % NS_PER_SECOND;

	text_add_six_digits(out, fraction / 1000);
	if (nanoseconds)
		text_add_zero_padded(out, fraction % 1000, 3);
}

/* The seconds, in `width` columns, and the point. */
static inline void add_whole_seconds(struct buffer *out, uint64_t time, unsigned width)
{
	text_add_unsigned(out, time / NS_PER_SECOND, width);
	buffer_add_char(out, '.');
}

/* The local date and time, from nanoseconds since 1970. */
void add_time_of_day(struct buffer *out, uint64_t wall, bool nanoseconds);

/* A frame's name, with "+0xOFFSET" if `fields` has symoff. */
void add_symbol(struct buffer *out, const struct printer *printer, const struct frame *frame,
		field_set fields);
/* " (MODULE)", with "+0xOFFSET" if `fields` has dsoff. */
void add_module(struct buffer *out, const struct printer *printer, const struct site *site,
		field_set fields);
/* "FILE:LINE" or, failing that, "MODULE[ADDRESS]". The site has a module. */
void add_source_line(struct buffer *out, const struct printer *printer, const struct frame *frame);

/* The letters for a record's flags. `kind` is a sideband record's, or 0 for a sample. */
void add_misc(struct buffer *out, uint16_t misc, enum sideband_kind kind);
void add_page_size(struct buffer *out, uint64_t size);
/* "|OP LOAD|LVL L1 hit|..." */
void add_data_source(struct buffer *out, uint64_t source);

/* These two have a space before and after each item. */
void add_registers(struct buffer *out, const struct printer *printer, const struct sample *sample,
		   enum sample_part part);
/* `style` is FIELD_BRSTACK, FIELD_BRSTACKSYM or FIELD_BRSTACKOFF. */
void add_branches(struct buffer *out, struct printer *printer, const struct sample *sample,
		  enum field style, field_set fields);
