#include "preamble.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "../events/pmu.h"
#include "../events/tracefs.h"
#include "os/file.h"
#include "raw/writer.h"
#include "symtab/running_kernel.h"

static void add_text_feature(struct buffer *out, enum raw_feature feature, const char *text)
{
	size_t start = raw_begin_feature(out, feature);

	raw_add_string(out, text);
	raw_end(out, start);
}

static void add_cpu(struct buffer *out)
{
	AUTO(buffer_release) struct buffer text = {};
	/* The kernel is slow to generate the entries of the other CPUs. */
	enum { FIRST_LINES = 1024 };
	AUTO_CLOSE int fd = file_open_regular("/proc/cpuinfo");
	ssize_t got = read(fd, buffer_room(&text, FIRST_LINES), FIRST_LINES);

	text.size = MAX(got, 0);
	char *line = strstr(buffer_string(&text), "model name"),
	     *name = line ? strstr(line, ": ") : NULL;

	if (name) {
		*strchrnul(name, '\n') = '\0';
		add_text_feature(out, FEATURE_CPUDESC, name + 2);
	}
}

static void add_host(const struct recording *recording, char **arguments, struct buffer *out)
{
	struct utsname here;
	size_t start, count = 0;

	uname(&here);
	add_text_feature(out, FEATURE_HOSTNAME, here.nodename);
	add_text_feature(out, FEATURE_OSRELEASE, here.release);
	add_text_feature(out, FEATURE_VERSION, "pfx " PFX_VERSION);
	add_text_feature(out, FEATURE_ARCH, here.machine);
	start = raw_begin_feature(out, FEATURE_NRCPUS);
	buffer_add_u32(out,
		       MAX((size_t)sysconf(_SC_NPROCESSORS_CONF), vec_last(&recording->cpus) + 1));
	buffer_add_u32(out, sysconf(_SC_NPROCESSORS_ONLN));
	raw_end(out, start);
	add_cpu(out);
	start = raw_begin_feature(out, FEATURE_TOTAL_MEM);
	buffer_add_u64(out, sysconf(_SC_PHYS_PAGES) * (getpagesize() / KIB));
	raw_end(out, start);
	while (arguments[count])
		count++;
	start = raw_begin_feature(out, FEATURE_CMDLINE);
	buffer_add_u32(out, count);
	for (size_t i = 0; i < count; i++)
		raw_add_string(out, arguments[i]);
	raw_end(out, start);
}

/* The ids that the stream declares for a selector. There is at least one. */
static void list_ids(const struct recording *recording, uint32_t selector, size_t most,
		     u64_vec *ids)
{
	const struct event *event = &recording->selectors->list.items[selector].event;
	size_t first =
		selector ? vec_upper_bound(&recording->instances, selector, selector - 1) : 0;
	size_t end = vec_upper_bound(&recording->instances, selector, selector);

	if (recording_merges_ids(recording) && !event_samples(event, PERF_SAMPLE_READ))
		most = 1;
	for (ids->count = 0; first < end && ids->count < most; first++)
		vec_push(ids, recording->instances.items[first].id);
}

void preamble_add_descriptions(const struct recording *recording, size_t most_ids,
			       struct buffer *out)
{
	const struct selectors *selectors = recording->selectors;
	AUTO_VEC u64_vec ids = {};

	buffer_add_u32(out, selectors->list.count);
	buffer_add_u32(out, PERF_ATTR_SIZE_VER7);
	for (size_t i = 0; i < selectors->list.count; i++) {
		const struct event event = selector_declared_event(&selectors->list.items[i]);

		list_ids(recording, i, most_ids, &ids);
		buffer_add(out, event.attr_words, PERF_ATTR_SIZE_VER7);
		buffer_add_u32(out, ids.count);
		raw_add_string(out, event.name);
		buffer_add(out, ids.items, ids.count * sizeof(*ids.items));
	}
}

static void add_names(const struct recording *recording, struct buffer *out)
{
	AUTO_VEC u64_vec ids = {};

	for (size_t i = 0; i < recording->selectors->list.count; i++) {
		size_t start = raw_begin(out, RAW_EVENT_UPDATE, 0);

		list_ids(recording, i, 1, &ids);
		buffer_add_u64(out, RAW_UPDATE_NAME);
		buffer_add(out, ids.items, ids.count * sizeof(*ids.items));
		raw_add_name(out, start, recording->selectors->list.items[i].event.name);
		raw_end(out, start);
	}
}

static void add_pmus(struct buffer *out)
{
	AUTO(string_vec_release) string_vec directories = {};
	size_t start = raw_begin_feature(out, FEATURE_PMU_MAPPINGS);

	pmu_find("*", &directories);
	buffer_add_u32(out, directories.count);
	vec_each(directory, &directories) {
		buffer_add_u32(out, pmu_type(*directory));
		/* AutoFDO refuses padding after the last name, so that name takes it in. */
		size_t size = ALIGN_UP(strlen(basename(*directory)) + 1, 8) +
			      (directory == &vec_last(&directories) ? sizeof(uint32_t) : 0);

		buffer_add_u32(out, size);
		strncpy(buffer_extend(out, size), basename(*directory), size);
	}
	raw_end(out, start);
}

static void add_groups(const struct selectors *selectors, struct buffer *out)
{
	size_t count = 0;

	vec_each(selector, &selectors->list)
		count += selector->event.group_size > 0;
	if (!count)
		return;
	size_t start = raw_begin_feature(out, FEATURE_GROUP_DESC);

	buffer_add_u32(out, count);
	vec_each(selector, &selectors->list) {
		if (selector->event.group_size) {
			raw_add_string(out, selector->event.group ?: "{anon_group}");
			buffer_add_u32(out, selector->leader);
			buffer_add_u32(out, selector->event.group_size);
		}
	}
	raw_end(out, start);
}

static void add_clock(clockid_t clock, struct buffer *out)
{
	size_t start = raw_begin_feature(out, FEATURE_CLOCK_DATA);

	buffer_add_u32(out, 1); /* the version */
	buffer_add_u32(out, clock);
	uint64_t time = clock_now(clock); /* first, so that the wall clock is never too early */

	buffer_add_u64(out, clock_now(CLOCK_REALTIME));
	buffer_add_u64(out, time);
	raw_end(out, start);
}

static void add_compression(int level, struct buffer *out)
{
	/*
	 * The version, zstd, the level, the ratio, and the buffer that perf needs to undo a record.
	 */
	const uint32_t values[] = { 0, 1, level, 0, 2 * RAW_COMPRESSED_INPUT };
	size_t start = raw_begin_feature(out, FEATURE_COMPRESSED);

	buffer_add(out, values, sizeof(values));
	raw_end(out, start);
}

static struct error *add_attributes(const struct recording *recording, struct buffer *out)
{
	AUTO_VEC u64_vec ids = {};

	for (size_t i = 0; i < recording->selectors->list.count; i++) {
		const struct event event =
			selector_declared_event(&recording->selectors->list.items[i]);

		list_ids(recording, i, SIZE_MAX, &ids);
		if (!raw_add_attr(out, &event, ids.items, ids.count))
			return error_new(
				"cannot record %s: with :S, threads times CPUs is at most %d",
				event.name, IDS_MAX);
	}
	return NULL;
}

void preamble_add_start(struct buffer *out)
{
	AUTO_FREE char *boot_id = running_kernel_boot_id();
	size_t start = raw_begin_extra(out, EXTRA_START);

	raw_add_name(out, start, boot_id ?: "");
	raw_end(out, start);
}

struct error *preamble_write(const struct recording *recording, char **arguments,
			     struct buffer *out)
{
	AUTO(buffer_release) struct buffer formats = {};

	/* This comes first, so that a reader can tell if the stream is truncated at any point. */
	preamble_add_start(out);
	TRY(add_attributes(recording, out));
	add_host(recording, arguments, out);
	/* If these are too large for a record, the names come from add_names() alone. */
	size_t start = raw_begin_feature(out, FEATURE_EVENT_DESC);

	preamble_add_descriptions(recording, 1, out);
	raw_end(out, start);
	add_pmus(out);
	add_groups(recording->selectors, out);
	if (recording->settings->compression_level)
		add_compression(recording->settings->compression_level, out);
	add_clock(recording->settings->clock, out);
	/* No empty feature marks the end, as perf's versions disagree about its number. */
	tracefs_add_block(recording->selectors, &formats);
	if (formats.size)
		raw_add_tracing_data(out, buffer_bytes(&formats));
	add_names(recording, out);
	return NULL;
}
