#include "symtab/jitdump_lines.h"

enum {
	ENTRY_SIZE = 16, /* without its path */
	PADDING_MAX = 7,
	/* Where `perf inject` puts the code in the ELF files that it makes, then and now. */
	OLD_TEXT_OFFSET = 0x40,
	TEXT_OFFSET = 0x80,
};

/*
 * V8 writes paths that have the right length but the wrong bytes, NULs among them. If all entries
 * have the same bytes there, they are of one script, and the function's name ends with its path:
 * "JS:*name PATH:LINE:COLUMN". Returns that path, or NULL.
 */
static char *path_from_name(const char *name, struct cursor entries, uint64_t count)
{
	const char *column = strrchr(name, ':');
	const char *end = column ? memrchr(name, ':', column - name) : NULL;

	for (const char *space = name; end && (space = memchr(space, ' ', end - space)); space++) {
		size_t size = end - space, stride = ENTRY_SIZE + size;
		struct cursor rest = entries;
		struct bytes all = cursor_array(&rest, count, stride);

		if (rest.overrun || cursor_left(&rest) > PADDING_MAX)
			continue;
		for (size_t at = stride; at < all.size; at += stride)
			if (memcmp(all.data + ENTRY_SIZE, all.data + at + ENTRY_SIZE, size) != 0)
				return NULL;
		return bytes_dup(bytes_of(space + 1, size - 1));
	}
	return NULL;
}

/*
 * V8, LLVM and others add the place of the code in perf's ELF file to the address of each line.
 * Nothing says so, but all except V8 have a line for the first instruction, which gives it away.
 */
static uint64_t shift_of(struct jitdump_dialect *dialect, uint64_t first_offset)
{
	if (dialect->is_v8)
		return OLD_TEXT_OFFSET;
	dialect->has_true_addresses |= first_offset < OLD_TEXT_OFFSET;
	return !dialect->has_true_addresses &&
			       (first_offset == OLD_TEXT_OFFSET || first_offset == TEXT_OFFSET)
		       ? first_offset
		       : 0;
}

void jitdump_read_lines(struct jitdump_dialect *dialect, struct cursor record,
			const struct code_name *code, code_lines *lines, char **path)
{
	uint64_t start = cursor_u64(&record), count = cursor_u64(&record), shift = 0;

	if (start != code->start || !count)
		return;
	*path = dialect->is_v8 ? path_from_name(code->name, record, count) : NULL;
	while (lines->count < count) {
		uint64_t offset = cursor_u64(&record) - start;
		struct code_line line = { .number = cursor_u32(&record) };

		shift = lines->count ? shift : shift_of(dialect, offset);
		line.offset = offset - shift;
		cursor_u32(&record); /* the column */
		if (*path)
			cursor_skip(&record, strlen(*path) + 1);
		line.path = *path ?: cursor_string(&record);
		/* This stands for the path of the entry before. */
		if (lines->count && !strcmp(line.path, "\xff"))
			line.path = vec_last(lines).path;
		if (record.overrun || !*line.path || offset - shift > code->end - start ||
		    (lines->count && line.offset < vec_last(lines).offset))
			break;
		vec_push(lines, line);
	}
	if (lines->count < count || cursor_left(&record) > PADDING_MAX)
		lines->count = 0;
}
