#include "event/attr_text.h"

#include "base/text.h"
#include "event/names.h"
#include "event/tracepoint.h"

struct printer {
	struct buffer *out;
	const char *equals; /* the text between a key and its value */
};

/* Lists of bit names are in perf's order of printing, which is not always that of the bits. */
struct bit_name {
	uint64_t bit;
	const char *name;
};

/* clang-format off */
#define S(name) { PERF_SAMPLE_##name, #name }
#define B(name) { PERF_SAMPLE_BRANCH_##name, #name }
#define R(name) { PERF_FORMAT_##name, #name }

static const struct bit_name sample_bits[] = {
	S(IP), S(TID), S(TIME), S(ADDR), S(READ), S(CALLCHAIN), S(ID), S(CPU), S(PERIOD),
	S(STREAM_ID), S(RAW), S(BRANCH_STACK), S(REGS_USER), S(STACK_USER), S(IDENTIFIER),
	S(REGS_INTR), S(DATA_SRC), S(WEIGHT), S(PHYS_ADDR), S(AUX), S(CGROUP), S(DATA_PAGE_SIZE),
	S(CODE_PAGE_SIZE), S(WEIGHT_STRUCT), S(TRANSACTION), {},
};
static const struct bit_name branch_bits[] = {
	B(USER), B(KERNEL), B(HV), B(ANY), B(ANY_CALL), B(ANY_RETURN), B(IND_CALL), B(ABORT_TX),
	B(IN_TX), B(NO_TX), B(COND), B(CALL_STACK), B(IND_JUMP), B(CALL), B(NO_FLAGS),
	B(NO_CYCLES), B(TYPE_SAVE), B(HW_INDEX), B(PRIV_SAVE), B(COUNTERS), {},
};
static const struct bit_name read_bits[] = {
	R(TOTAL_TIME_ENABLED), R(TOTAL_TIME_RUNNING), R(ID), R(GROUP), R(LOST), {},
};
/* clang-format on */

static void add_number(struct printer *printer, const char *key, uint64_t value)
{
	if (value)
		buffer_printf(printer->out, ", %s%s%lu", key, printer->equals, value);
}

static void add_hex(struct printer *printer, const char *key, uint64_t value)
{
	if (value)
		buffer_printf(printer->out, ", %s%s%#lx", key, printer->equals, value);
}

static void add_bits(struct printer *printer, const char *key, uint64_t value,
		     const struct bit_name *names)
{
	const char *separator = printer->equals;

	if (value)
		buffer_printf(printer->out, ", %s", key);
	for (; names->name; names++) {
		if (value & names->bit) {
			buffer_printf(printer->out, "%s%s", separator, names->name);
			separator = "|";
		}
	}
}

static void add_aside(struct buffer *out, const char *text)
{
	if (!text)
		return;
	buffer_add_string(out, " (");
	text_add_escaped(out, bytes_of_string(text));
	buffer_add_char(out, ')');
}

static const char *type_name(const struct event *event)
{
	static const char *const fixed[] = { "PERF_TYPE_HARDWARE", "software",	    "tracepoint",
					     "PERF_TYPE_HW_CACHE", "PERF_TYPE_RAW", "breakpoint" };

	return event->pmu ?: event->attr.type < COUNT_OF(fixed) ? fixed[event->attr.type] : NULL;
}

static char *config_name(const struct event *event)
{
	uint64_t config = event->attr.config;
	const struct named_event *named = named_event_by_config(event->attr.type, config);
	const struct cache_word *unit = cache_word(CACHE_UNIT, config & 0xff);
	const struct cache_word *operation = cache_word(CACHE_OPERATION, config >> 8 & 0xff);
	const struct cache_word *result = cache_word(CACHE_RESULT, config >> 16 & 0xff);

	if (event->attr.type == PERF_TYPE_HW_CACHE && unit && operation && result)
		return xasprintf("%s | %s | %s", result->constant, operation->constant,
				 unit->constant);
	return named ? xstrdup(named->constant) : tracepoint_full_name(event);
}

/* The one-bit fields, and precise_ip among them, in the order of the structure. */
static void add_flags(struct printer *printer, const struct event *event)
{
	enum { PRECISE_IP = 15 };
	/* clang-format off */
	static const char *const names[] = {
		"disabled", "inherit", "pinned", "exclusive", "exclude_user", "exclude_kernel",
		"exclude_hv", "exclude_idle", "mmap", "comm", "freq", "inherit_stat",
		"enable_on_exec", "task", "watermark", "precise_ip", NULL, "mmap_data",
		"sample_id_all", "exclude_host", "exclude_guest", "exclude_callchain_kernel",
		"exclude_callchain_user", "mmap2", "comm_exec", "use_clockid", "context_switch",
		"write_backward", "namespaces", "ksymbol", "bpf_event", "aux_output", "cgroup",
		"text_poke", "build_id", "inherit_thread", "remove_on_exec", "sigtrap",
		"defer_callchain", "defer_output",
	};
	/* clang-format on */

	for (size_t bit = 0; bit < COUNT_OF(names); bit++)
		if (names[bit])
			add_number(printer, names[bit],
				   event->attr_words[ATTR_FLAGS] >> bit &
					   (bit == PRECISE_IP ? 3 : 1));
}

void event_add_attr_text(const struct event *event, const char *equals, struct buffer *out)
{
	const struct perf_event_attr *attr = &event->attr;
	struct printer *printer = &(struct printer){ out, equals };
	AUTO_FREE char *config = config_name(event);

	buffer_printf(out, "type%s%u", equals, attr->type);
	add_aside(out, type_name(event));
	add_number(printer, "size", attr->size);
	buffer_printf(out, ", config%s%#llx", equals, attr->config);
	add_aside(out, config);
	add_number(printer, "{ sample_period, sample_freq }", attr->sample_period);
	add_bits(printer, "sample_type", attr->sample_type, sample_bits);
	add_bits(printer, "read_format", attr->read_format, read_bits);
	add_flags(printer, event);
	add_number(printer, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	add_number(printer, "bp_type", attr->bp_type);
	add_hex(printer, "{ bp_addr, config1 }", attr->config1);
	add_hex(printer, "{ bp_len, config2 }", attr->config2);
	add_bits(printer, "branch_sample_type", attr->branch_sample_type, branch_bits);
	add_hex(printer, "sample_regs_user", attr->sample_regs_user);
	add_number(printer, "sample_stack_user", attr->sample_stack_user);
	add_number(printer, "clockid", attr->clockid);
	add_hex(printer, "sample_regs_intr", attr->sample_regs_intr);
	add_number(printer, "aux_watermark", attr->aux_watermark);
	add_number(printer, "sample_max_stack", attr->sample_max_stack);
	add_number(printer, "aux_sample_size", attr->aux_sample_size);
	add_number(printer, "sig_data", event->attr_words[ATTR_SIG_DATA]);
	add_hex(printer, "config3", event->attr_words[ATTR_CONFIG3]);
	add_hex(printer, "config4", event->attr_words[ATTR_CONFIG4]);
	add_number(printer, "aux_start_paused", abi_bits(attr, ATTR_AUX_ACTION, 32, 1));
	add_number(printer, "aux_pause", abi_bits(attr, ATTR_AUX_ACTION, 33, 1));
	add_number(printer, "aux_resume", abi_bits(attr, ATTR_AUX_ACTION, 34, 1));
}

void event_add_verbose_line(const struct event *event, struct buffer *out)
{
	text_add_escaped(out, bytes_of_string(event->name));
	buffer_add_string(out, ": ");
	event_add_attr_text(event, ": ", out);
	buffer_add_char(out, '\n');
}

void event_add_group_line(const struct event *leader, struct buffer *out)
{
	bool is_group = leader->group_size > 1;

	if (is_group)
		text_add_escaped(out, bytes_of_string(leader->group ?: ""));
	for (size_t i = 0; i < MAX(leader->group_size, 1); i++) {
		if (is_group)
			buffer_add_char(out, i ? ',' : '{');
		text_add_escaped(out, bytes_of_string(leader[i].name));
	}
	buffer_add_string(out, is_group ? "}\n" : "\n");
}
