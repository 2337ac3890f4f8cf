#include "fields.h"

#include "event/perf_abi.h"

#include "base/buffer.h"

const struct field_info field_infos[FIELD_COUNT] = {
	[FIELD_COMM] = { "comm" },
	[FIELD_PID] = { "pid", PERF_SAMPLE_TID, "the default fields" },
	[FIELD_TID] = { "tid", PERF_SAMPLE_TID, "the default fields" },
	[FIELD_CPU] = { "cpu", PERF_SAMPLE_CPU, "--sample-cpu" },
	[FIELD_TIME] = { "time", PERF_SAMPLE_TIME, "-T" },
	[FIELD_TOD] = { "tod" },
	[FIELD_PERIOD] = { "period" },
	[FIELD_EVENT] = { "event" },
	[FIELD_TRACE] = { "trace" },
	[FIELD_IP] = { "ip", PERF_SAMPLE_IP, "the default fields" },
	[FIELD_SYM] = { "sym" },
	[FIELD_SYMOFF] = { "symoff" },
	[FIELD_DSO] = { "dso" },
	[FIELD_DSOFF] = { "dsoff" },
	[FIELD_SRCLINE] = { "srcline" },
	[FIELD_ADDR] = { "addr", PERF_SAMPLE_ADDR, "-d" },
	[FIELD_DATA_SRC] = { "data_src", PERF_SAMPLE_DATA_SRC, "-d" },
	[FIELD_WEIGHT] = { "weight", PERF_SAMPLE_WEIGHT_TYPE, "-W" },
	[FIELD_INS_LAT] = { "ins_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[FIELD_RETIRE_LAT] = { "retire_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[FIELD_PHYS_ADDR] = { "phys_addr", PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	[FIELD_DATA_PAGE_SIZE] = { "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE,
				   "--data-page-size" },
	[FIELD_CODE_PAGE_SIZE] = { "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE,
				   "--code-page-size" },
	[FIELD_IREGS] = { "iregs", PERF_SAMPLE_REGS_INTR, "--intr-regs" },
	[FIELD_UREGS] = { "uregs", PERF_SAMPLE_REGS_USER, "--user-regs" },
	[FIELD_BRSTACK] = { "brstack" },
	[FIELD_BRSTACKSYM] = { "brstacksym" },
	[FIELD_BRSTACKOFF] = { "brstackoff" },
	[FIELD_CGROUP] = { "cgroup", PERF_SAMPLE_CGROUP, "--all-cgroups" },
	[FIELD_MISC] = { "misc" },
	[FIELD_BPF_OUTPUT] = { "bpf-output" },
	[FIELD_HOST] = { "host" },
	[FIELD_CALLCHAIN] = { "callchain" },
	[FIELD_BUILD_ID] = { "build_id" },
	[FIELD_DURATION] = { "duration" },
	[FIELD_SYSCALL] = { "syscall" },
	[FIELD_ERRNO] = { "errno" },
	[FIELD_TRACE_MEMBER] = { "trace.NAME" },
};

static struct error *refuse_field(const char *name)
{
	static const char *const perf_only[] = {
		"callindent",	  "insn",	   "insnlen",	  "disasm", "brstackinsn",
		"brstackinsnlen", "brstackdisasm", "brcntr",	  "synth",  "metric",
		"srccode",	  "ipc",	   "machine_pid", "vcpu",   "flags",
	};
	AUTO(buffer_release) struct buffer known = {};

	for (size_t i = 0; i < COUNT_OF(perf_only); i++)
		if (!strcmp(name, perf_only[i]))
			return error_usage("'%s' is a field of perf script that pfx does not have",
					   name);
	for (int field = 0; field < FIELD_COUNT; field++)
		buffer_printf(&known, "%s%s", field ? ", " : "", field_infos[field].name);
	return error_usage("unknown field '%s': the fields are %s", name, buffer_string(&known));
}

static struct error *find_field(const char *name, enum field *field)
{
	*field = FIELD_TRACE_MEMBER;
	if (starts_with(name, "trace.") && *trace_member_name(name))
		return NULL;
	if (!strcmp(name, "symbol")) /* as perf report --sort has it */
		name = "sym";
	for (*field = 0; *field < FIELD_TRACE_MEMBER; ++*field)
		if (!strcmp(name, field_infos[*field].name))
			return NULL;
	return refuse_field(name);
}

static struct error *find_type(const char *name, int *type)
{
	static const char *const types[PERF_TYPE_MAX] = {
		[PERF_TYPE_HARDWARE] = "hw",	  [PERF_TYPE_SOFTWARE] = "sw",
		[PERF_TYPE_TRACEPOINT] = "trace", [PERF_TYPE_RAW] = "raw",
		[PERF_TYPE_BREAKPOINT] = "break",
	};

	for (*type = 0; *type < PERF_TYPE_MAX; ++*type)
		if (types[*type] && !strcmp(name, types[*type]))
			return NULL;
	return error_usage("unknown type of event '%s': the types are hw, sw, trace, raw and break",
			   name);
}

struct error *fields_parse(void *target, const char *list)
{
	field_words *words = target;
	AUTO_FREE char *copy = xstrdup(list);
	char *rest = copy;
	int type = ANY_TYPE;

	if (strchr(rest, ':'))
		TRY(find_type(strsep(&rest, ":"), &type));
	else if (!rest[strspn(rest, ", ")])
		return error_usage("the list of fields is empty");
	rest += strspn(rest, ", ");
	bool has_signs = *rest == '+' || *rest == '-';

	if (!has_signs)
		vec_push(words, (struct field_word){ .action = WORD_CLEAR, .type = type });
	for (char *name; (name = strtok_r(rest, ", ", &rest));) {
		struct field_word word = { .action = *name == '-' ? WORD_REMOVE : WORD_ADD,
					   .type = type };

		if (has_signs != (*name == '+' || *name == '-'))
			return error_usage("'%s': give every field a + or a -, or none", name);
		TRY(find_field(name + has_signs, &word.field));
		word.name = xstrdup(name + has_signs);
		vec_push(words, word);
	}
	return NULL;
}

void fields_release(field_words *words)
{
	vec_each(word, words)
		free(word->name);
	vec_release(words);
}

field_set field_word_apply(const struct field_word *word, field_set set)
{
	if (word->action == WORD_CLEAR)
		return 0;
	return word->action == WORD_ADD ? set | FIELD_BIT(word->field)
					: set & ~FIELD_BIT(word->field);
}

void columns_add(column_list *columns, enum field field)
{
	vec_push(columns, (struct column){ .field = field, .name = field_infos[field].name });
}

bool columns_have(const column_list *columns, const char *name)
{
	vec_each(column, columns)
		if (!strcmp(column->name, name))
			return true;
	return false;
}

static void remove_column(column_list *columns, const char *name)
{
	size_t kept = 0;

	vec_each(column, columns)
		if (strcmp(column->name, name) != 0)
			columns->items[kept++] = *column;
	columns->count = kept;
}

struct error *columns_apply(column_list *columns, const field_words *words)
{
	vec_each(word, words) {
		if (word->type != ANY_TYPE)
			return error_usage(
				"a table has the same columns for every event, so they take no type");
		if (word->action == WORD_CLEAR)
			columns->count = 0;
		else if (word->action == WORD_REMOVE)
			remove_column(columns, word->name);
		else if (!columns_have(columns, word->name))
			vec_push(columns,
				 (struct column){ .field = word->field, .name = word->name });
	}
	return columns->count ? NULL : error_usage("no column is left");
}

const struct trace_field *field_member(enum field field, const char *name,
				       const struct event *event,
				       const struct tracepoint *tracepoint)
{
	if (!tracepoint)
		return NULL;
	if (field == FIELD_TRACE_MEMBER)
		return tracepoint_field(tracepoint, trace_member_name(name));
	if (field == FIELD_DURATION)
		return event_has_durations(event) ? call_duration_field(tracepoint) : NULL;
	return (FIELD_BIT(field) & CALL_FIELDS) && event_has_syscalls(event)
		       ? tracepoint_field(tracepoint, name)
		       : NULL;
}
