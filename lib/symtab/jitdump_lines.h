/* A jitdump's records of source lines, and the habits of the runtimes that write them. */
#pragma once

#include "base/cursor.h"
#include "symtab/code_details.h"
#include "symtab/code_names.h"

/* What has been learned about the writer of one file. */
struct jitdump_dialect {
	bool is_v8;
	bool has_true_addresses; /* a line was seen that cannot have been shifted */
};

/*
 * Reads the body of such a record into `lines`, which is empty. It stays so unless the whole record
 * fits this code. The paths point into the record or into `*path`, which the caller frees.
 */
void jitdump_read_lines(struct jitdump_dialect *dialect, struct cursor record,
			const struct code_name *code, code_lines *lines, char **path);
