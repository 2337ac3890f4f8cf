#include "raw/header_text.h"

#include "base/text.h"
#include "event/attr_text.h"
#include "event/names.h"

/* The state of printing one feature. */
struct printing {
	const struct raw_header *header;
	struct cursor in;
	struct buffer *out;
};

static void copy_string(struct printing *p)
{
	text_add_escaped(p->out, raw_string(&p->in));
}

static void add_cpus(struct printing *p)
{
	uint32_t available = cursor_u32(&p->in), online = cursor_u32(&p->in);

	buffer_printf(p->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
}

static void add_memory(struct printing *p)
{
	buffer_printf(p->out, "# total memory : %lu kB\n", cursor_u64(&p->in));
}

static void add_command(struct printing *p)
{
	buffer_add_string(p->out, "# cmdline : ");
	for (uint32_t left = cursor_u32(&p->in); left && !p->in.overrun; left--) {
		struct bytes word = raw_string(&p->in);

		for (const uint8_t *quote; (quote = memchr(word.data, '\'', word.size));) {
			text_add_escaped(p->out, bytes_of(word.data, quote - word.data));
			buffer_add_string(p->out, "\\'");
			word = bytes_of(quote + 1, word.data + word.size - quote - 1);
		}
		text_add_escaped(p->out, word);
		buffer_add_char(p->out, ' ');
	}
	buffer_add_char(p->out, '\n');
}

static void add_events(struct printing *p)
{
	uint32_t count = cursor_u32(&p->in), attr_size = cursor_u32(&p->in);

	for (size_t i = 0; i < MIN(count, p->header->events.count); i++) {
		struct event_description described = raw_next_description(&p->in, attr_size);
		struct cursor ids = cursor_of(described.ids, p->in.swap);
		struct event event = p->header->events.items[i];

		event_set_attr(&event, described.attr, p->in.swap);
		buffer_add_string(p->out, "# event : name = ");
		text_add_escaped(p->out, described.name);
		buffer_add_string(p->out, ", ");
		for (const char *before = ", id = {"; cursor_left(&ids); before = ",")
			buffer_printf(p->out, "%s %lu", before, cursor_u64(&ids));
		buffer_add_string(p->out, described.ids.size ? " }, " : ", ");
		event_add_attr_text(&event, " = ", p->out);
		buffer_add_char(p->out, '\n');
	}
}

static void add_pmus(struct printing *p)
{
	uint32_t count = cursor_u32(&p->in);

	buffer_printf(p->out, "# pmu mappings: %s", count ? "" : "not available");
	for (uint32_t i = 0; i < count && !p->in.overrun; i++) {
		uint32_t type = cursor_u32(&p->in);

		buffer_add_string(p->out, i ? ", " : "");
		copy_string(p);
		buffer_printf(p->out, " = %u", type);
	}
	buffer_add_char(p->out, '\n');
}

static void add_groups(struct printing *p)
{
	for (size_t i = 0; i < p->header->events.count;) {
		const struct event *leader = &p->header->events.items[i];

		if (leader->group_size > 1) {
			buffer_add_string(p->out, "# group: ");
			event_add_group_line(leader, p->out);
		}
		i += MAX(leader->group_size, 1);
	}
}

static void add_sample_times(struct printing *p)
{
	uint64_t first = cursor_u64(&p->in), last = cursor_u64(&p->in);

	buffer_printf(p->out, "# time of first sample : %lu.%06lu\n", first / NS_PER_SECOND,
		      first % NS_PER_SECOND / 1000);
	buffer_printf(p->out, "# time of last sample : %lu.%06lu\n", last / NS_PER_SECOND,
		      last % NS_PER_SECOND / 1000);
	buffer_printf(p->out, "# sample duration : %10.3f ms\n", (double)(last - first) / 1e6);
}

static void add_clock_rate(struct printing *p)
{
	buffer_printf(p->out, "# clockid frequency: %lu MHz\n", cursor_u64(&p->in) * 1000);
}

static void add_directory(struct printing *p)
{
	buffer_printf(p->out, "# directory data version : %lu\n", cursor_u64(&p->in));
}

static void add_elf_machine(struct printing *p)
{
	uint32_t machine = cursor_u32(&p->in), flags = cursor_u32(&p->in);

	buffer_printf(p->out, "# e_machine : %u\n#   e_flags : %u\n", machine, flags);
}

static void add_cache_line_size(struct printing *p)
{
	buffer_printf(p->out, "# cacheline size: %u\n", cursor_u32(&p->in));
}

static void add_compression(struct printing *p)
{
	cursor_u32(&p->in); /* the version */
	uint32_t type = cursor_u32(&p->in), level = cursor_u32(&p->in), ratio = cursor_u32(&p->in);

	buffer_printf(p->out, "# compressed : %s, level = %u, ratio = %u\n",
		      type == 1 ? "Zstd" : "Unknown", level, ratio);
}

/* The name of a PMU follows its capabilities, unless it is given here. */
static void add_capabilities(struct printing *p, const char *pmu)
{
	AUTO(buffer_release) struct buffer list = {};
	struct printing items = { .header = p->header, .in = p->in, .out = &list };
	uint32_t count = cursor_u32(&items.in);

	for (uint32_t i = 0; i < count && !items.in.overrun; i++) {
		buffer_add_string(&list, i ? ", " : "");
		copy_string(&items);
		buffer_add_char(&list, '=');
		copy_string(&items);
	}
	p->in = items.in;
	buffer_printf(p->out, "# %s", pmu ?: "");
	if (!pmu)
		copy_string(p);
	buffer_printf(p->out, " pmu capabilities: %s\n",
		      count ? buffer_string(&list) : "not available");
}

static void add_cpu_capabilities(struct printing *p)
{
	add_capabilities(p, "cpu");
}

static void add_pmu_capabilities(struct printing *p)
{
	for (uint32_t left = cursor_u32(&p->in); left && !p->in.overrun; left--)
		add_capabilities(p, NULL);
}

static void add_local_time(struct buffer *out, const char *format, time_t seconds)
{
	enum { ROOM = 64 };
	struct tm local;

	if (localtime_r(&seconds, &local))
		out->size += strftime(buffer_room(out, ROOM), ROOM, format, &local);
}

static void add_clock_reference(struct printing *p)
{
	struct clock_reference clock;

	if (!raw_header_clock(p->header, &clock))
		return;
	const char *name = clock_name(clock.clockid) ?: "(not found)";
	uint64_t seconds = clock.wall / NS_PER_SECOND, micros = clock.wall % NS_PER_SECOND / 1000;

	buffer_printf(p->out, "# clockid: %s (%u)\n# reference time: ", name, clock.clockid);
	add_local_time(p->out, "%F %T", (time_t)seconds);
	buffer_printf(p->out, ".%06lu = %lu.%06lu (TOD) = %lu.%09lu (%s)\n", micros, seconds,
		      micros, clock.time / NS_PER_SECOND, clock.time % NS_PER_SECOND, name);
}

/* A feature has a function, a label for its one string, a fixed line, or nothing to print. */
static const struct feature_text {
	const char *name;
	void (*add)(struct printing *p);
	const char *label, *line;
} feature_texts[FEATURE_COUNT] = {
#define FEATURE(id, ...) [FEATURE_##id] = { #id, __VA_ARGS__ }
#define DETAIL(id) FEATURE(id, .line = #id " info available, use -I to display")
	FEATURE(TRACING_DATA),
	FEATURE(BUILD_ID),
	FEATURE(HOSTNAME, .label = "hostname"),
	FEATURE(OSRELEASE, .label = "os release"),
	FEATURE(VERSION, .label = "perf version"),
	FEATURE(ARCH, .label = "arch"),
	FEATURE(NRCPUS, add_cpus),
	FEATURE(CPUDESC, .label = "cpudesc"),
	FEATURE(CPUID, .label = "cpuid"),
	FEATURE(TOTAL_MEM, add_memory),
	FEATURE(CMDLINE, add_command),
	FEATURE(EVENT_DESC, add_events),
	DETAIL(CPU_TOPOLOGY),
	DETAIL(NUMA_TOPOLOGY),
	FEATURE(BRANCH_STACK, .line = "contains samples with branch stack"),
	FEATURE(PMU_MAPPINGS, add_pmus),
	FEATURE(GROUP_DESC, add_groups),
	FEATURE(AUXTRACE, .line = "contains AUX area data (e.g. instruction trace)"),
	FEATURE(STAT, .line = "contains stat data"),
	DETAIL(CACHE),
	FEATURE(SAMPLE_TIME, add_sample_times),
	DETAIL(MEM_TOPOLOGY),
	FEATURE(CLOCKID, add_clock_rate),
	FEATURE(DIR_FORMAT, add_directory),
	FEATURE(COMPRESSED, add_compression),
	FEATURE(CPU_PMU_CAPS, add_cpu_capabilities),
	FEATURE(CLOCK_DATA, add_clock_reference),
	DETAIL(HYBRID_TOPOLOGY),
	FEATURE(PMU_CAPS, add_pmu_capabilities),
	DETAIL(CPU_DOMAIN_INFO),
	FEATURE(E_MACHINE, add_elf_machine),
	FEATURE(CLN_SIZE, add_cache_line_size),
};

static void add_feature(const struct raw_header *header, enum raw_feature feature,
			struct buffer *out)
{
	const struct feature_text *text = &feature_texts[feature];
	struct printing printing = { .header = header,
				     .in = raw_header_feature(header, feature),
				     .out = out };

	if (text->add) {
		text->add(&printing);
	} else if (text->line) {
		buffer_printf(out, "# %s\n", text->line);
	} else if (text->label) {
		buffer_printf(out, "# %s : ", text->label);
		copy_string(&printing);
		buffer_add_char(out, '\n');
	}
}

void raw_header_add_text(const struct raw_header *header, time_t captured, struct buffer *out)
{
	buffer_add_string(out, "# ========\n# captured on    : ");
	add_local_time(out, "%a %b %e %T %Y\n", captured);
	buffer_printf(out,
		      "# header version : 1\n# data offset    : %lu\n# data size      : %lu\n"
		      "# feat offset    : %lu\n",
		      header->data_offset, header->data_size,
		      header->data_offset + header->data_size);
	for (int feature = 1; feature < FEATURE_COUNT; feature++)
		if (raw_header_has(header, feature))
			add_feature(header, feature, out);
	/* A recording does not lack the features that its version of perf did not have. */
	int known = header->feature_bits >> FEATURE_CPU_DOMAIN_INFO ? FEATURE_COUNT
								    : FEATURE_CPU_DOMAIN_INFO;

	buffer_add_string(out, "# missing features: ");
	for (int feature = 1; feature < known; feature++)
		if (!raw_header_has(header, feature) && feature_texts[feature].name)
			buffer_printf(out, "%s ", feature_texts[feature].name);
	buffer_add_string(out, "\n# ========\n#\n");
}
