#include "symtab/jitdump.h"

#include "symtab/jitdump_lines.h"

enum {
	MAGIC = 0x4a695444,
	HEADER_SIZE = 40,
	FLAG_ARCH_TIMES = 1, /* times come from the CPU's counter */

	PREFIX_SIZE = 16, /* of every record */
	LOAD_SIZE = 56,	  /* up to the name */
	PADDING_MAX = 7,
	KEPT_MAX = MIB, /* of the lines or the CFI of one function */
};

enum record_type { TYPE_LOAD, TYPE_MOVE, TYPE_LINES, TYPE_CLOSE, TYPE_CFI, TYPE_LIMIT = 256 };

/* V8 puts this into the padding of the header. */
#define V8_MARK 0xdeadbeef

/* The `remaining` of a damaged part, which lasts until a record is found. */
#define UNTIL_FOUND UINT64_MAX

struct jitdump {
	bool has_header, has_times, swap;
	bool is_damaged;
	uint32_t pid; /* as the runtime writes it */
	struct jitdump_dialect dialect;

	uint64_t remaining;   /* how many bytes of the current record are still to be passed */
	struct buffer *keeps; /* where those bytes are to go, or NULL */
	/* The bodies of the records that describe the code of the next load. */
	struct buffer lines, cfi;

	struct code_names loaded; /* a record that moves code does not repeat its name */
	struct buffer details;	  /* scratch space */
};

/* The fields of a record, as far as its type has them. */
struct record {
	uint32_t type, size, pid;
	uint64_t time, vma, old_start, start, code_size;
};

/* Ends the name of the code that was at an address before. */
static const struct code_name no_name = { .name = "" };

struct jitdump *jitdump_create(void)
{
	return xcalloc(1, sizeof(struct jitdump));
}

void jitdump_destroy(struct jitdump *dump)
{
	if (!dump)
		return;
	buffer_release(&dump->lines);
	buffer_release(&dump->cfi);
	buffer_release(&dump->details);
	code_names_release(&dump->loaded);
	free(dump);
}

bool jitdump_is_damaged(const struct jitdump *dump)
{
	return dump->is_damaged;
}

bool jitdump_is_truncated(const struct jitdump *dump, size_t left)
{
	return dump->remaining ? dump->remaining > left : left;
}

static void note_damage(struct jitdump *dump, uint64_t remaining)
{
	dump->is_damaged = true;
	dump->remaining = remaining;
	dump->keeps = NULL;
	dump->lines.size = dump->cfi.size = 0;
}

static void parse_header(struct jitdump *dump, struct cursor *in)
{
	in->swap = dump->swap = load_u32(in->at) == __builtin_bswap32(MAGIC);
	bool has_magic = cursor_u32(in) == MAGIC;

	cursor_u32(in); /* the version */
	uint32_t size = cursor_u32(in);

	cursor_u32(in); /* the architecture */
	dump->dialect.is_v8 = cursor_u32(in) == V8_MARK;
	dump->pid = cursor_u32(in);
	cursor_u64(in); /* the time */
	dump->has_times = !(cursor_u64(in) & FLAG_ARCH_TIMES);
	dump->has_header = true;
	if (has_magic && size >= HEADER_SIZE)
		dump->remaining = size - HEADER_SIZE;
	else
		note_damage(dump, UNTIL_FOUND);
}

static struct record take_fields(struct cursor *in)
{
	struct record record = { .type = cursor_u32(in) };

	record.size = cursor_u32(in);
	record.time = cursor_u64(in);
	if (record.type != TYPE_LOAD && record.type != TYPE_MOVE)
		return record;
	record.pid = cursor_u32(in);
	cursor_u32(in); /* the thread */
	record.vma = cursor_u64(in);
	record.old_start = record.type == TYPE_MOVE ? cursor_u64(in) : 0;
	record.start = cursor_u64(in);
	record.code_size = cursor_u64(in);
	cursor_u64(in); /* the index of the code */
	return record;
}

/* Whether these bytes have too much of a record that loads code for it to be by chance. */
static bool starts_load(const struct jitdump *dump, struct cursor in)
{
	struct record record = take_fields(&in);

	return !in.overrun && record.type == TYPE_LOAD && record.pid == dump->pid &&
	       record.size > LOAD_SIZE && record.start && record.vma == record.start &&
	       record.code_size <= INT32_MAX;
}

/* The distance to the first such record, if one starts within `limit` bytes; otherwise `limit`. */
static size_t find_load(const struct jitdump *dump, struct cursor in, size_t limit)
{
	uint32_t pid = dump->swap ? __builtin_bswap32(dump->pid) : dump->pid;
	const uint8_t *start = in.at;
	size_t size = MIN(limit + PREFIX_SIZE + sizeof(pid) - 1, cursor_left(&in));

	for (size_t next = PREFIX_SIZE; next < size; next++) {
		const uint8_t *found = memmem(start + next, size - next, &pid, sizeof(pid));

		if (!found)
			break;
		next = found - start;
		in.at = found - PREFIX_SIZE;
		if (starts_load(dump, in))
			return in.at - start;
	}
	return limit;
}

/* Passes the rest of the current record. Returns false if more bytes are needed. */
static bool pass_remaining(struct jitdump *dump, struct cursor *in)
{
	/* The last bytes wait, since a record that starts among them could not be seen yet. */
	size_t limit = MIN(dump->remaining, cursor_left(in) - MIN(cursor_left(in), LOAD_SIZE));
	struct bytes passed = cursor_bytes(in, find_load(dump, *in, limit));

	if (passed.size < limit) {
		note_damage(dump, 0);
		return true;
	}
	if (dump->keeps)
		buffer_add_bytes(dump->keeps, passed);
	if (dump->remaining != UNTIL_FOUND)
		dump->remaining -= passed.size;
	return !dump->remaining;
}

static void give(struct jitdump *dump, const struct record *record, struct code_name name,
		 code_name_taker *take, void *context)
{
	name.start = record->start;
	name.end = record->start + record->code_size;
	name.time = dump->has_times ? record->time : 0;
	take(context, &name);
	code_names_add(&dump->loaded, &name);
}

/* The specification puts .eh_frame_hdr first, but runtimes follow perf, which expects it last. */
static struct bytes eh_frame_of(const struct jitdump *dump)
{
	struct cursor in = cursor_of(buffer_bytes(&dump->cfi), false);
	uint64_t size = cursor_u64(&in), header_size = cursor_u64(&in);

	cursor_u64(&in); /* how much of it is mapped */
	return cursor_bytes(&in, dump->swap || header_size > size ? 0 : size - header_size);
}

static void give_load(struct jitdump *dump, const struct record *record, const char *text,
		      code_name_taker *take, void *context)
{
	struct code_name name = { .start = record->start,
				  .end = record->start + record->code_size,
				  .name = text };
	AUTO_VEC code_lines lines = {};
	AUTO_FREE char *path = NULL;

	jitdump_read_lines(&dump->dialect, cursor_of(buffer_bytes(&dump->lines), dump->swap), &name,
			   &lines, &path);
	code_details_pack(&dump->details, eh_frame_of(dump), &lines);
	name.details = buffer_bytes(&dump->details);
	give(dump, record, name, take, context);
	dump->lines.size = dump->cfi.size = 0;
	dump->pid = record->pid;
}

static void give_move(struct jitdump *dump, const struct record *record, code_name_taker *take,
		      void *context)
{
	const struct code_name *moved =
		code_names_find(&dump->loaded, record->old_start, UINT64_MAX, NULL);

	give(dump, record, moved ? *moved : no_name, take, context);
}

enum verdict { RECORD_IS_GOOD, RECORD_IS_DAMAGED, RECORD_IS_INCOMPLETE };

/* `in` is at the name, and is moved past it. */
static enum verdict parse_load(struct jitdump *dump, const struct record *record, struct cursor *in,
			       code_name_taker *take, void *context)
{
	size_t room = record->size - LOAD_SIZE;
	struct cursor from_name = *in;
	struct bytes text = cursor_padded(in, MIN(room, cursor_left(in)));
	size_t size = text.size + 1;

	if (size > MIN(room, cursor_left(&from_name)))
		return size > MIN(room, KEPT_MAX) ? RECORD_IS_DAMAGED : RECORD_IS_INCOMPLETE;
	/* The code itself may be left out. */
	if ((room - size > PADDING_MAX && room - size < record->code_size) ||
	    find_load(dump, from_name, size) < size)
		return RECORD_IS_DAMAGED;
	AUTO_FREE char *name = bytes_dup(bytes_of(text.data, MIN(text.size, CODE_NAME_MAX)));

	in->at = from_name.at + size;
	give_load(dump, record, name, take, context);
	return RECORD_IS_GOOD;
}

/* Parses a record as far as it is of interest, and moves `in` that far. */
static enum verdict parse_record(struct jitdump *dump, struct cursor *in, code_name_taker *take,
				 void *context)
{
	const uint8_t *start = in->at;
	struct record record = take_fields(in);

	if (in->overrun)
		return RECORD_IS_INCOMPLETE;
	if (record.type >= TYPE_LIMIT || record.size < in->at - start)
		return RECORD_IS_DAMAGED;
	enum verdict verdict = record.type == TYPE_LOAD
				       ? parse_load(dump, &record, in, take, context)
				       : RECORD_IS_GOOD;

	if (verdict != RECORD_IS_GOOD)
		return verdict;
	if (record.type == TYPE_MOVE)
		give_move(dump, &record, take, context);
	dump->remaining = record.size - (in->at - start);
	dump->keeps = record.type == TYPE_LINES ? &dump->lines
		      : record.type == TYPE_CFI ? &dump->cfi
						: NULL;
	if (dump->keeps)
		dump->keeps->size = 0;
	if (record.size > KEPT_MAX)
		dump->keeps = NULL;
	return RECORD_IS_GOOD;
}

/* If it still shows where it loaded code, the name that was there before must end. */
static void pass_damaged_record(struct jitdump *dump, struct cursor *in, code_name_taker *take,
				void *context)
{
	struct cursor fields = *in;
	struct record record = take_fields(&fields);

	if (record.pid == dump->pid && record.start && record.vma == record.start) {
		record.code_size = MIN(record.code_size, record.size); /* Either may be wrong. */
		give(dump, &record, no_name, take, context);
	}
	note_damage(dump, UNTIL_FOUND);
	cursor_skip(in, 1);
}

void jitdump_parse(struct jitdump *dump, struct cursor *in, code_name_taker *take, void *context)
{
	in->swap = dump->swap;
	if (!dump->has_header && cursor_left(in) >= HEADER_SIZE)
		parse_header(dump, in);
	while (dump->has_header && pass_remaining(dump, in)) {
		struct cursor record = *in;
		enum verdict verdict = parse_record(dump, &record, take, context);

		if (verdict == RECORD_IS_INCOMPLETE)
			return;
		if (verdict == RECORD_IS_DAMAGED)
			pass_damaged_record(dump, in, take, context);
		else
			in->at = record.at;
	}
}
