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

/*
 * Where this is too large for a record it is left out, and the names come from add_names() alone.
 */
static void add_descriptions(const struct selectors *selectors, const u64_vec *first_ids,
			     struct buffer *out)
{
	size_t start = raw_begin_feature(out, FEATURE_EVENT_DESC);

	buffer_add_u32(out, selectors->list.count);
	buffer_add_u32(out, PERF_ATTR_SIZE_VER7);
	for (size_t i = 0; i < selectors->list.count; i++) {
		const struct event event = selector_declared_event(&selectors->list.items[i]);

		buffer_add(out, event.attr_words, PERF_ATTR_SIZE_VER7);
		buffer_add_u32(out, 1);
		raw_add_string(out, event.name);
		buffer_add_u64(out, first_ids->items[i]);
	}
	raw_end(out, start);
}

static void add_names(const struct selectors *selectors, const u64_vec *first_ids,
		      struct buffer *out)
{
	for (size_t i = 0; i < selectors->list.count; i++) {
		size_t start = raw_begin(out, RAW_EVENT_UPDATE, 0);

		buffer_add_u64(out, RAW_UPDATE_NAME);
		buffer_add_u64(out, first_ids->items[i]);
		raw_add_name(out, start, selectors->list.items[i].event.name);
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
		raw_add_string(out, basename(*directory));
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

static struct error *add_attributes(const struct recording *recording, u64_vec *first_ids,
				    struct buffer *out)
{
	const struct selectors *selectors = recording->selectors;
	AUTO_FREE u64_vec *ids = xcalloc(selectors->list.count, sizeof(*ids));
	struct error *error = NULL;

	vec_each(instance, &recording->instances)
		if (!ids[instance->selector].count || !recording_merges_ids(recording) ||
		    event_samples(&selectors->list.items[instance->selector].event,
				  PERF_SAMPLE_READ))
			vec_push(&ids[instance->selector], instance->id);
	for (size_t i = 0; i < selectors->list.count; i++) {
		const struct event event = selector_declared_event(&selectors->list.items[i]);

		vec_push(first_ids, ids[i].count ? ids[i].items[0] : 0);
		if (!raw_add_attr(out, &event, ids[i].items, ids[i].count) && !error)
			error = error_new(
				"cannot record %s: with :S, threads times CPUs is at most %d",
				event.name, IDS_MAX);
		vec_release(&ids[i]);
	}
	return error;
}

struct error *preamble_write(const struct recording *recording, char **arguments,
			     struct buffer *out)
{
	AUTO(buffer_release) struct buffer formats = {};
	AUTO_FREE char *boot_id = running_kernel_boot_id();
	AUTO_VEC u64_vec first_ids = {};

	raw_add_pipe_header(out);
	/* This comes first, so that a reader can tell if the stream is truncated at any point. */
	size_t start = raw_begin_extra(out, EXTRA_START);

	raw_add_name(out, start, boot_id ?: "");
	raw_end(out, start);
	TRY(add_attributes(recording, &first_ids, out));
	add_host(recording, arguments, out);
	add_descriptions(recording->selectors, &first_ids, out);
	add_pmus(out);
	add_groups(recording->selectors, out);
	if (recording->settings->compression_level)
		add_compression(recording->settings->compression_level, out);
	add_clock(recording->settings->clock, out);
	/* perf ends its features with an empty one, but no number for it suits all of its versions.
	 */
	tracefs_add_block(recording->selectors, &formats);
	if (formats.size)
		raw_add_tracing_data(out, buffer_bytes(&formats));
	add_names(recording->selectors, &first_ids, out);
	return NULL;
}
