#include "event/names.h"

#include <linux/hw_breakpoint.h>

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, "PERF_COUNT_HW_" #id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, "PERF_COUNT_SW_" #id

const struct named_event named_events[] = {
	{ HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles" },
	{ HARDWARE(INSTRUCTIONS), "instructions" },
	{ HARDWARE(CACHE_REFERENCES), "cache-references" },
	{ HARDWARE(CACHE_MISSES), "cache-misses" },
	{ HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions" },
	{ HARDWARE(BRANCH_MISSES), "branch-misses" },
	{ HARDWARE(BUS_CYCLES), "bus-cycles" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend" },
	{ HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend" },
	{ HARDWARE(REF_CPU_CYCLES), "ref-cycles" },
	{ SOFTWARE(CPU_CLOCK), "cpu-clock" },
	{ SOFTWARE(TASK_CLOCK), "task-clock" },
	{ SOFTWARE(PAGE_FAULTS), "page-faults", "faults" },
	{ SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs" },
	{ SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations" },
	{ SOFTWARE(PAGE_FAULTS_MIN), "minor-faults" },
	{ SOFTWARE(PAGE_FAULTS_MAJ), "major-faults" },
	{ SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults" },
	{ SOFTWARE(EMULATION_FAULTS), "emulation-faults" },
	{ SOFTWARE(DUMMY), "dummy" },
	{ SOFTWARE(BPF_OUTPUT), "bpf-output" },
	{ SOFTWARE(CGROUP_SWITCHES), "cgroup-switches" },
	{},
};

const struct named_event *named_event_by_config(uint32_t type, uint64_t config)
{
	for (const struct named_event *named = named_events; named->name; named++)
		if (named->type == type && named->config == config)
			return named;
	return NULL;
}

#define WORD(id, ...) [PERF_COUNT_HW_CACHE_##id] = { "PERF_COUNT_HW_CACHE_" #id, { __VA_ARGS__ } }

static const struct cache_word cache_words[CACHE_PARTS][PERF_COUNT_HW_CACHE_MAX] = {
	[CACHE_UNIT] = {
		WORD(L1D, "L1-dcache", "l1-d", "l1d", "L1-data"),
		WORD(L1I, "L1-icache", "l1-i", "l1i", "L1-instruction"),
		WORD(LL, "LLC", "L2"),
		WORD(DTLB, "dTLB", "d-tlb", "Data-TLB"),
		WORD(ITLB, "iTLB", "i-tlb", "Instruction-TLB"),
		WORD(BPU, "branch", "branches", "bpu", "btb", "bpc"),
		WORD(NODE, "node"),
	},
	[CACHE_OPERATION] = { /* singular, then plural */
		WORD(OP_READ, "load", "loads", "read"),
		WORD(OP_WRITE, "store", "stores", "write"),
		WORD(OP_PREFETCH, "prefetch", "prefetches", "speculative-read", "speculative-load"),
	},
	[CACHE_RESULT] = {
		WORD(RESULT_ACCESS, "refs", "Reference", "ops", "access"),
		WORD(RESULT_MISS, "misses", "miss"),
	},
};

const struct cache_word *cache_word(enum cache_part part, unsigned value)
{
	return value < PERF_COUNT_HW_CACHE_MAX && cache_words[part][value].constant
		       ? &cache_words[part][value]
		       : NULL;
}

static bool cache_can(unsigned unit, unsigned operation)
{
	if (unit == PERF_COUNT_HW_CACHE_ITLB || unit == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return unit != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

bool cache_event_name(uint64_t config, struct buffer *out)
{
	uint8_t unit = config, operation = config >> 8, result = config >> 16;

	if (!cache_word(CACHE_UNIT, unit) || !cache_word(CACHE_OPERATION, operation) ||
	    !cache_word(CACHE_RESULT, result) || !cache_can(unit, operation))
		return false;
	buffer_printf(out, "%s-%s%s", cache_word(CACHE_UNIT, unit)->spellings[0],
		      cache_word(CACHE_OPERATION, operation)->spellings[!result],
		      result ? "-misses" : "");
	return true;
}

static void add_modifiers(struct buffer *out, const struct perf_event_attr *attr)
{
	bool has_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	size_t colon = out->size;

	buffer_add_char(out, ':');
	if (has_levels)
		buffer_printf(out, "%s%s%s", attr->exclude_kernel ? "" : "k",
			      attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
	buffer_fill(out, 'p', attr->precise_ip);
	if (attr->exclude_host || attr->exclude_guest == (has_levels || attr->precise_ip))
		buffer_printf(out, "%s%s", attr->exclude_host ? "" : "H",
			      attr->exclude_guest ? "" : "G");
	if (out->size == colon + 1)
		out->size = colon;
}

char *event_name_from_attr(const struct perf_event_attr *attr)
{
	/* On a hybrid CPU the upper half of a generic config is the type of a PMU. */
	const struct named_event *named = named_event_by_config(attr->type, (uint32_t)attr->config);
	struct buffer name = {};

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		buffer_add_string(&name, named ? named->name : "unknown-hardware");
		break;
	case PERF_TYPE_SOFTWARE:
		buffer_add_string(&name, named ? named->name : "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		if (!cache_event_name(attr->config, &name))
			buffer_add_string(&name, "invalid-cache");
		break;
	case PERF_TYPE_RAW:
		buffer_printf(&name, "raw 0x%llx", attr->config);
		break;
	case PERF_TYPE_BREAKPOINT:
		buffer_printf(&name, "mem:0x%llx:%s%s%s", attr->bp_addr,
			      attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			      attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			      attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		return xstrdup("unknown tracepoint");
	default:
		return xasprintf("unknown attr type: %d", (int)attr->type);
	}
	add_modifiers(&name, attr);
	return buffer_take_string(&name);
}

const char *clock_name(uint32_t clockid)
{
	static const char *const names[CLOCK_IDS] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};

	return clockid < CLOCK_IDS ? names[clockid] : NULL;
}

const char *const namespace_names[NR_NAMESPACES] = { "net",  "uts", "ipc",   "pid",
						     "user", "mnt", "cgroup" };
