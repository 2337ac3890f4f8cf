/* The fields that -F and --sort name, and the syntax of its lists. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "event/call.h"

enum field {
	FIELD_COMM,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_TIME,
	FIELD_TOD,
	FIELD_PERIOD,
	FIELD_EVENT,
	FIELD_TRACE,
	FIELD_IP,
	FIELD_SYM,
	FIELD_SYMOFF,
	FIELD_DSO,
	FIELD_DSOFF,
	FIELD_SRCLINE,
	FIELD_ADDR,
	FIELD_DATA_SRC,
	FIELD_WEIGHT,
	FIELD_INS_LAT,
	FIELD_RETIRE_LAT,
	FIELD_PHYS_ADDR,
	FIELD_DATA_PAGE_SIZE,
	FIELD_CODE_PAGE_SIZE,
	FIELD_IREGS,
	FIELD_UREGS,
	FIELD_BRSTACK,
	FIELD_BRSTACKSYM,
	FIELD_BRSTACKOFF,
	FIELD_CGROUP,
	FIELD_MISC,
	FIELD_BPF_OUTPUT,
	/* perf does not have the fields from here on. */
	FIELD_HOST,
	FIELD_CALLCHAIN,
	FIELD_BUILD_ID,
	FIELD_DURATION,
	FIELD_SYSCALL,
	FIELD_ERRNO,
	FIELD_TRACE_MEMBER, /* trace.NAME */
	FIELD_COUNT,
};

typedef uint64_t field_set;

#define FIELD_BIT(field) ((field_set)1 << (field))
#define F(name) FIELD_BIT(FIELD_##name)

/* The fields that only calls have. Each is the field of that name in a call's payload. */
#define CALL_FIELDS (F(DURATION) | F(SYSCALL) | F(ERRNO))

struct field_info {
	const char *name;
	uint64_t sample_type;	 /* what an event must record for it; 0 for nothing */
	const char *recorded_by; /* the option of pfx-record or perf record that records that */
};

extern const struct field_info field_infos[FIELD_COUNT];

enum { ANY_TYPE = -1 };

/* One step of a list of fields. The words of all -F options are kept in order. */
struct field_word {
	enum { WORD_CLEAR, WORD_ADD, WORD_REMOVE } action; /* a list without signs starts afresh */
	int type; /* of the events that it is for: a PERF_TYPE_ constant, or ANY_TYPE */
	enum field field;
	char *name; /* as typed */
};

typedef VEC(struct field_word) field_words;

/* An option_parser that adds to a field_words. */
struct error *fields_parse(void *words, const char *list);
void fields_release(field_words *words);

/* The set after one word, whatever type of event that is for. */
field_set field_word_apply(const struct field_word *word, field_set set);

/* A column of a table, or a key of --sort. */
struct column {
	enum field field;
	const char *name;
};

typedef VEC(struct column) column_list;

void columns_add(column_list *columns, enum field field);
bool columns_have(const column_list *columns, const char *name);
/* Applies the words, which outlive the list. It is an error if no column is left. */
MUST_CHECK struct error *columns_apply(column_list *columns, const field_words *words);

/* The part of "trace.NAME" after the dot. */
static inline const char *trace_member_name(const char *name)
{
	return name + strlen("trace.");
}

/* The field of a payload that trace.NAME or one of CALL_FIELDS stands for, or NULL. */
const struct trace_field *field_member(enum field field, const char *name,
				       const struct event *event,
				       const struct tracepoint *tracepoint);
