#include "decode/late_names.h"

#include <sys/mman.h>

#include "base/arena.h"
#include "base/map.h"
#include "decode/sideband.h"
#include "raw/reader.h"
#include "symtab/jit.h"
#include "symtab/jit_record.h"

/* Reading ahead stops when it has kept this many bytes. Later names then stay where they are. */
#define KEPT_MAX (128 * MIB)

struct moved_record {
	uint64_t time;
	size_t offset; /* in `records` */
};

struct late_names {
	struct buffer records;
	VEC(struct moved_record) moved; /* in the order of their times */
	size_t given;			/* how many of them late_names_next() has given */

	uint64_t watermark; /* the last one that late_names_replace() has seen */
	size_t originals;   /* how many records it has yet to drop */
};

/* Something that bears on the names of a process. */
struct milestone {
	int32_t pid, parent; /* Only a fork has the latter. */
	enum { MILESTONE_FORK, MILESTONE_EXEC, MILESTONE_NAME } kind;
	size_t serial;	       /* its place in the input */
	struct code_name name; /* the other kinds use only its time */
};

/* The state of reading ahead. */
struct scan {
	struct late_names *late;
	uint64_t watermark;
	VEC(struct milestone) milestones;
	struct arena texts;
};

static bool parse(const struct raw_header *header, const struct raw_record *record,
		  struct sideband *sideband)
{
	struct raw_origin origin;

	return header->events.count &&
	       parse_sideband(&header->events.items[MAX(raw_header_event_of(header, record), 0)],
			      record, NULL, sideband, &origin);
}

bool late_names_may_follow(const struct raw_header *header, const struct raw_record *record)
{
	struct sideband sideband;

	return record->type == PERF_RECORD_MMAP2 && parse(header, record, &sideband) &&
	       (sideband.mapping.protection & PROT_EXEC) &&
	       may_hold_generated_code(sideband.name, sideband.mapping.flags);
}

/* Follows the watermarks, and gives the time of a name that is behind them, or else 0. */
static uint64_t time_if_late(uint64_t *watermark, const struct raw_record *record)
{
	struct cursor body;
	enum extra_kind kind = raw_extra_kind(record, &body);
	uint64_t time = cursor_u64(&body);

	if (kind == EXTRA_WATERMARK)
		*watermark = time;
	return kind == EXTRA_JIT_NAME && time <= *watermark ? time : 0;
}

static void begin_record(struct late_names *late, uint64_t time)
{
	vec_push(&late->moved, (struct moved_record){ .time = time, .offset = late->records.size });
}

static void note_milestone(struct scan *scan, const struct sideband *sideband)
{
	struct milestone milestone = { .pid = sideband->pid,
				       .serial = scan->milestones.count,
				       .name.time = sideband->time };

	if (sideband->kind == SIDEBAND_JIT_NAME) {
		/*
		 * A name with an exact time is not backdated. It is kept without its text, so that
		 * no other name at its address is backdated either.
		 */
		const char *text = sideband->offset ? sideband->name : "";

		milestone.kind = MILESTONE_NAME;
		milestone.name.start = sideband->address;
		milestone.name.end = sideband->address + sideband->size;
		milestone.name.name = arena_copy(&scan->texts, bytes_of_string(text));
		milestone.name.known_by = NEVER_KNOWN;
	} else if (sideband->kind == SIDEBAND_FORK && sideband->pid == sideband->tid) {
		milestone.kind = MILESTONE_FORK;
		milestone.parent = sideband->other_pid;
	} else if (sideband->kind == SIDEBAND_COMM &&
		   (sideband->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		milestone.kind = MILESTONE_EXEC;
	} else {
		return;
	}
	vec_push(&scan->milestones, milestone);
}

/* `is_unread` says that the decoder has yet to read the record, so that it can still be moved. */
static void scan_record(struct scan *scan, const struct raw_header *header,
			const struct raw_record *record, bool is_unread)
{
	enum sideband_kind kind = sideband_kind_of(record);
	uint64_t time = is_unread ? time_if_late(&scan->watermark, record) : 0;
	struct sideband sideband;

	if (time) {
		begin_record(scan->late, time);
		buffer_add_bytes(&scan->late->records, record->whole);
		scan->late->originals++;
	}
	if ((kind == SIDEBAND_JIT_NAME || kind == SIDEBAND_FORK || kind == SIDEBAND_COMM) &&
	    parse(header, record, &sideband))
		note_milestone(scan, &sideband);
}

static size_t kept_size(const struct scan *scan)
{
	return scan->late->records.size + scan->texts.size +
	       scan->milestones.count * sizeof(struct milestone);
}

/* Returns false if it had to stop before the end. Damage is for the decoder to report. */
static bool scan_input(struct scan *scan, struct input *input)
{
	enum { RECORDS_PER_PAGING = 4096 };
	struct raw_reader *reader = NULL;
	enum read_status status;
	struct error *error = input_need(input, RAW_PIPE_HEADER_SIZE, &status)
				      ?: raw_reader_create(input, &reader);
	bool is_unread = false; /* The decoder is at the first record that late names may follow. */

	for (size_t count = 1; !error && kept_size(scan) < KEPT_MAX; count++) {
		struct raw_record record;

		error = raw_reader_next(reader, &record, &status);
		if (error || status != READ_OK || record.swap)
			break;
		if (count % RECORDS_PER_PAGING == 0)
			input_progress(input);
		if (record.type == PERF_RECORD_SAMPLE)
			continue;
		scan_record(scan, raw_reader_header(reader), &record, is_unread);
		is_unread = is_unread || late_names_may_follow(raw_reader_header(reader), &record);
	}
	error_destroy(error);
	raw_reader_destroy(reader);
	return kept_size(scan) < KEPT_MAX;
}

/* What a process ran from an exec on. The children that it forked inherit its names. */
struct program_names {
	int32_t pid;
	uint64_t started_at; /* 0 if that was before the recording */
	struct code_names names;
};

/* The programs of a recording, as its milestones are replayed. */
struct replay {
	VEC(struct program_names) programs;
	struct map running; /* by pid: an index in `programs`, plus one */
	struct map forked;  /* by pid: 1 if it has its program from a fork */
};

static void start_program(struct replay *replay, int32_t pid, uint64_t time)
{
	vec_push(&replay->programs, (struct program_names){ .pid = pid, .started_at = time });
	map_put(&replay->running, pid, 0, replay->programs.count);
	map_remove(&replay->forked, pid, 0);
}

static size_t program_of(struct replay *replay, int32_t pid)
{
	if (!map_get(&replay->running, pid, 0))
		start_program(replay, pid, 0);
	return map_get(&replay->running, pid, 0) - 1;
}

static void replay_milestone(struct replay *replay, const struct milestone *milestone)
{
	int32_t pid = milestone->pid;

	if (milestone->kind == MILESTONE_EXEC) {
		start_program(replay, pid, milestone->name.time);
	} else if (milestone->kind == MILESTONE_FORK) {
		map_put(&replay->running, pid, 0, program_of(replay, milestone->parent) + 1);
		map_put(&replay->forked, pid, 0, 1);
	} else {
		size_t index = program_of(replay, pid);
		struct code_name name = milestone->name;

		/* A child ran its parent's code at first, so its names are not backdated. */
		if (map_get(&replay->forked, pid, 0))
			name.name = "";
		code_names_add(&replay->programs.items[index].names, &name);
	}
}

/* Gives a program, from its start, the names that are the only ones at their addresses. */
static void backdate(struct late_names *late, const struct program_names *program)
{
	for (struct code_piece piece = {}; code_names_next_piece(&program->names, &piece);) {
		struct code_name name = { .start = piece.start,
					  .end = piece.end,
					  .time = program->started_at + 1,
					  .name = piece.name->name };

		/* Where a part of the code has another name, the rest cannot be trusted either. */
		if (piece.ambiguous_until || !*name.name || name.start != piece.name->start ||
		    name.end != piece.name->end)
			continue;
		begin_record(late, name.time);
		jit_record_add_name(&late->records, program->pid, &name);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct milestone *first = a, *second = b;

	return COMPARE(first->name.time, second->name.time)
		       ?: COMPARE(first->serial, second->serial);
}

static void backdate_all(struct scan *scan)
{
	struct replay replay = {};

	vec_sort(&scan->milestones, by_time);
	vec_each(milestone, &scan->milestones)
		replay_milestone(&replay, milestone);
	vec_each(program, &replay.programs) {
		backdate(scan->late, program);
		code_names_release(&program->names);
	}
	vec_release(&replay.programs);
	map_release(&replay.running);
	map_release(&replay.forked);
}

static int earliest_first(const void *a, const void *b)
{
	const struct moved_record *first = a, *second = b;

	return COMPARE(first->time, second->time) ?: COMPARE(first->offset, second->offset);
}

struct late_names *late_names_create(const struct input *input)
{
	struct scan scan = { .late = xcalloc(1, sizeof(*scan.late)) };
	AUTO(input_close) struct input again;

	/* In a part that was not scanned, the same address may have another name. */
	if (input_open_again(input, &again) && scan_input(&scan, &again))
		backdate_all(&scan);
	vec_sort(&scan.late->moved, earliest_first);
	vec_release(&scan.milestones);
	arena_release(&scan.texts);
	return scan.late;
}

void late_names_destroy(struct late_names *late)
{
	if (!late)
		return;
	buffer_release(&late->records);
	vec_release(&late->moved);
	free(late);
}

bool late_names_replace(struct late_names *late, const struct raw_record *record)
{
	if (!late->originals || !time_if_late(&late->watermark, record))
		return false;
	late->originals--;
	return true;
}

bool late_names_next(struct late_names *late, uint64_t time, struct raw_record *record)
{
	if (late->given == late->moved.count || late->moved.items[late->given].time > time)
		return false;
	size_t offset = late->moved.items[late->given++].offset;

	*record = (struct raw_record){ .is_in_place = true };
	raw_record_init(record, bytes_of(late->records.data + offset, late->records.size - offset),
			false);
	return true;
}
