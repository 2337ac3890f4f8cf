/* The cells of a table of samples, for every field, in any syntax. */
#pragma once

#include "../common/escape.h"
#include "../common/printer.h"

/* What a cell depends on. Any but the first can be made once for each id. */
enum scope { BY_SAMPLE, BY_EVENT, BY_THREAD, BY_LOCATION };

enum scope field_scope(enum field field);

struct cells;

/* The printer and the columns outlive the result. */
struct cells *cells_create(struct printer *printer, enum syntax syntax, const column_list *columns);
void cells_destroy(struct cells *cells);

/* To be called for each ITEM_EVENT. */
void cells_forget_event(struct cells *cells, uint32_t event);

/* Adds a column's value for a sample: nothing, or null in JSON, if it was not recorded. */
void cells_add(struct cells *cells, size_t column, const struct sample *sample, struct buffer *out);

/* Gives a notice for each trace.NAME that was sought in vain, as empty cells are easy to miss. */
void cells_notice_unknown_members(const struct cells *cells);

/* An address, which is a string in JSON, since many of its readers keep only 53 bits. */
void add_address_cell(struct buffer *out, enum syntax syntax, uint64_t address);

/* What precedes a cell of a row: the separator, and in JSON the brace or the comma, and the key. */
void add_cell_lead(struct buffer *out, enum syntax syntax, bool is_first, const char *name);
