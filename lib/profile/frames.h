/*
 * The frames of a profile. The catalog forgets its locations at each reset, so a profile keeps its
 * own copy of each frame, under an id that lasts. Frames that agree in the details that a summary
 * asks for share one id: with DETAIL_NAME alone, a function is one frame.
 */
#pragma once

#include "profile/call_chain.h"

/* Each bit names the fields of struct profile_frame that it fills. The others stay 0. */
enum frame_detail {
	DETAIL_NAME = 1 << 0,	       /* name */
	DETAIL_KIND = 1 << 1,	       /* kind and label */
	DETAIL_MODULE = 1 << 2,	       /* module */
	DETAIL_PATH = 1 << 3,	       /* path */
	DETAIL_BUILD_ID = 1 << 4,      /* build_id */
	DETAIL_LINE = 1 << 5,	       /* file and line */
	DETAIL_ADDRESS = 1 << 6,       /* address */
	DETAIL_OFFSET = 1 << 7,	       /* offset */
	DETAIL_SYMBOL_OFFSET = 1 << 8, /* symbol_offset */
	DETAIL_INSTRUCTION = 1 << 9,   /* instruction, inlined_into and function_line */
	DETAIL_LINKED = 1 << 10,       /* linked_address */
};

enum frame_kind {
	FRAME_LABEL, /* no code: a thread, a host, or the mark of a truncated stack */
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_INLINED,
	FRAME_JIT,
	FRAME_BLOCKED, /* these two are no code either, but the mark of a wait */
	FRAME_PREEMPTED,
};

/* Text is an id for frame_table_text(), and 0 where it is unknown. The struct has no padding. */
struct profile_frame {
	uint64_t address;	 /* in its process */
	uint64_t offset;	 /* in its module; the kernel's count from the kernel's base */
	uint64_t symbol_offset;	 /* in its function */
	uint64_t instruction;	 /* like `offset`, but inside the call for a return address */
	uint64_t linked_address; /* of `offset`, as a debugger has it; only for named user code */
	/* Code without a name is "[libc.so.6+0x27180]", "[libc.so.6]" or "[unknown]". */
	uint32_t name;
	uint32_t kind;	 /* an enum frame_kind */
	uint32_t label;	 /* what a FRAME_LABEL's name is the value of: "host", "thread" and so on */
	uint32_t module; /* the file's name, without its directory */
	uint32_t path, build_id;
	uint32_t file, line;
	uint32_t function_line; /* where the function starts in its file */
	uint32_t inlined_into;	/* the frame that holds this inlined one at the same instruction */
};

struct frame_table;

/* `detail` is a set of enum frame_detail. */
struct frame_table *frame_table_create(unsigned detail, const struct chain_options *options);
void frame_table_destroy(struct frame_table *table);

/* These give the id of a frame, and add it if it is new. `outer` is for `inlined_into`. */
uint32_t frame_table_add(struct frame_table *table, const struct catalog *catalog,
			 const struct frame *frame, uint32_t outer);
uint32_t frame_table_add_label(struct frame_table *table, const char *label, const char *name);
uint32_t frame_table_add_mark(struct frame_table *table, enum frame_kind kind, const char *name);
/* The frame that has only some of the details of another. */
uint32_t frame_table_reduce(struct frame_table *table, uint32_t id, unsigned detail);

/*
 * Says that the frames to come are a baseline's. A program or a library often has another name
 * there, such as app.old or libfoo.so.1.2. So a function in a module that only the baseline has
 * counts as the function of the same name that is in the table already.
 */
void frame_table_start_baseline(struct frame_table *table);

/* Ids count from 1, and this is one more than the highest. Id 0 is a zeroed frame. */
uint32_t frame_table_end(const struct frame_table *table);
/* What these two return lasts as long as the table. The text is not escaped. */
const struct profile_frame *frame_table_get(const struct frame_table *table, uint32_t id);
const char *frame_table_text(const struct frame_table *table, uint32_t text);

static inline const char *frame_table_name(const struct frame_table *table, uint32_t id)
{
	return frame_table_text(table, frame_table_get(table, id)->name);
}

/* Replaces `ranks` with each frame's place in the order of the names, by id. No two are equal. */
void frame_table_rank(const struct frame_table *table, u32_vec *ranks);
