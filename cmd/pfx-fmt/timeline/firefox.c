/*
 * --format firefox: the Firefox Profiler's processed format, which its repository defines in
 * src/types/profile.ts and docs-developer/CHANGELOG-formats.md. Its other format, Gecko's, has no
 * weights and no inline frames, and Perfetto reads no markers from it.
 */
#include "../summaries/summary.h"
#include "firefox_code.h"

/*
 * The Profiler upgrades old versions as it loads them. This is the first in which threads share
 * their stacks. Perfetto cannot read the stacks of 66 and later.
 */
enum { PROCESSED_VERSION = 60, GECKO_VERSION = 33 };

static const struct {
	const char *name, *color;
} categories[CATEGORIES] = {
	[CATEGORY_OTHER] = { "Other", "grey" },
	[CATEGORY_USER] = { "User", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },
	[CATEGORY_JIT] = { "JIT", "green" },
	[CATEGORY_BLOCKED] = { "Blocked", "lightblue" },
	[CATEGORY_PREEMPTED] = { "Preempted", "red" },
	[CATEGORY_CALL] = { "Calls", "purple" },
	[CATEGORY_EVENT] = { "Events", "brown" },
};

static const enum category marker_categories[] = { [MARKER_EVENT] = CATEGORY_EVENT,
						   [MARKER_CALL] = CATEGORY_CALL,
						   [MARKER_BLOCKED] = CATEGORY_BLOCKED,
						   [MARKER_PREEMPTED] = CATEGORY_PREEMPTED };

/* A "sanitized-string" can be left out when a profile is uploaded, as it may hold paths or data. */
static const char marker_schema[] =
	"\"markerSchema\":[{\"name\":\"pfx\","
	"\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
	"\"chartLabel\":\"{marker.data.text}\",\"tableLabel\":\"{marker.data.text}\","
	"\"fields\":[{\"key\":\"text\",\"label\":\"Details\",\"format\":\"sanitized-string\"}]}]";

/* Perfetto knows the format by this first member. All other times count from its "startTime". */
static void add_meta(struct json *json, const struct summary *summary,
		     const struct timeline_contents *timeline)
{
	const char *title = summary->printer->options->summary.title;
	struct buffer *out = &json->output->buffer;

	buffer_printf(out,
		      "{\"meta\":{\"preprocessedProfileVersion\":%d,\"version\":%d,\"product\":",
		      PROCESSED_VERSION, GECKO_VERSION);
	json_add_text(json, title ? bytes_of_string(title)
			    : timeline->tracks.count
				    ? strings_bytes(&timeline->names,
						    timeline->tracks.items[0].process_name)
				    : bytes_of_string("pfx"));
	json_add(json, ",\"interval\":");
	json_add_milliseconds(json, timeline->interval);
	json_add(json, ",\"startTime\":");
	json_add_milliseconds(json,
			      summary->has_wall_clock ? timeline->start + summary->wall_offset : 0);
	json_add(json, ",\"profilingStartTime\":0,\"profilingEndTime\":");
	json_add_milliseconds(json, timeline->end - timeline->start + timeline->interval);
	json_add(json, ",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
		       "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
		       "\"sourceCodeIsNotOnSearchfox\":true,");
	if (timeline->unit != TICKS_OF_EVENTS)
		buffer_printf(
			out,
			"\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"%s\"},",
			timeline->unit == TICKS_OF_CYCLES ? "variable CPU cycles" : "ns");
	json_each_cell(i, json, "categories", CATEGORIES)
		buffer_printf(out,
			      "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			      categories[i].name, categories[i].color);
	json_add(json, marker_schema);
	json_add(json, "},\n");
}

/*
 * Samples of a clock weigh their time. The Profiler has no unit for other periods, so they weigh 1.
 */
static void add_samples(struct json *json, const struct timeline_contents *timeline,
			const struct track *track)
{
	const struct tick *ticks = track->ticks.items;
	size_t count = track->ticks.count;

	json_begin_table(json, "samples");
	json_each_cell(i, json, "stack", count)
		json_add_index(json, ticks[i].stack, "null");
	json_each_cell(i, json, "time", count)
		json_add_milliseconds(json, ticks[i].time - timeline->start);
	if (timeline->unit != TICKS_OF_EVENTS) {
		json_each_cell(i, json, "threadCPUDelta", count)
			json_add_number(json, ticks[i].is_wait ? 0 : ticks[i].period);
	}
	if (timeline->unit == TICKS_OF_NANOSECONDS) {
		json_each_cell(i, json, "weight", count)
			json_add_milliseconds(json, ticks[i].period);
		json_add(json, "\"weightType\":\"tracing-ms\",");
	} else {
		json_add(json, "\"weight\":null,\"weightType\":\"samples\",");
	}
	json_end_table(json, count);
}

static void add_marker_data(struct json *json, const struct marker *marker, struct bytes text)
{
	json_add(json, "{\"type\":\"pfx\",\"cause\":{\"stack\":");
	json_add_index(json, marker->stack, "null");
	json_add(json, "}");
	if (text.size) {
		json_add(json, ",\"text\":");
		json_add_text(json, text);
	}
	json_add(json, "}");
}

static void add_markers(struct json *json, const struct timeline_contents *timeline,
			const struct track *track)
{
	enum { PHASE_INSTANT, PHASE_INTERVAL };
	const struct marker *markers = track->markers.items;
	struct cursor texts = cursor_of(buffer_bytes(&track->texts), false);
	size_t count = track->markers.count;

	json_begin_table(json, "markers");
	json_each_cell(i, json, "name", count)
		json_add_number(json, markers[i].name);
	json_each_cell(i, json, "startTime", count)
		json_add_milliseconds(json, markers[i].start - timeline->start);
	/* An instant's end means nothing, but Perfetto needs a number there. */
	json_each_cell(i, json, "endTime", count)
		json_add_milliseconds(json, markers[i].kind == MARKER_EVENT
						    ? 0
						    : markers[i].end - timeline->start);
	json_each_cell(i, json, "phase", count)
		json_add_number(json,
				markers[i].kind == MARKER_EVENT ? PHASE_INSTANT : PHASE_INTERVAL);
	json_each_cell(i, json, "category", count)
		json_add_number(json, marker_categories[markers[i].kind]);
	json_each_cell(i, json, "data", count)
		add_marker_data(json, &markers[i], cursor_bytes(&texts, markers[i].text_size));
	json_end_table(json, count);
}

/* Tasks of different hosts must not share an id, so in a merged stream each host gets a range. */
static uint32_t task_id(const struct thread *thread, int32_t id)
{
	enum { HOST_STEP = 10000000 }; /* more than the kernel's highest pid */

	return MAX(id, 0) + (MAX(thread->host, 1U) - 1) * HOST_STEP;
}

static void add_thread(struct json *json, const struct catalog *catalog,
		       const struct timeline_contents *timeline, const struct track *track)
{
	const struct thread *thread = &track->thread;
	const char *host =
		catalog_host_end(catalog) > 2 ? catalog_host(catalog, thread->host)->name : NULL;
	AUTO_FREE char *process =
		xasprintf("%s%s%s", strings_get(&timeline->names, track->process_name),
			  host ? " on " : "", host ?: "");

	json_add(json, "\n{\"name\":");
	json_add_text(json, strings_bytes(&timeline->names, thread->name));
	json_add(json, ",\"processName\":");
	json_add_text(json, bytes_of_string(process));
	buffer_printf(&json->output->buffer,
		      ",\"pid\":\"%u\",\"tid\":%u,\"isMainThread\":%s,\"processType\":\"default\","
		      "\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,"
		      "\"unregisterTime\":null,\"pausedRanges\":[],\"showMarkersInTimeline\":%s,",
		      task_id(thread, thread->pid), task_id(thread, thread->tid),
		      thread->pid == thread->tid ? "true" : "false",
		      track->markers.count ? "true" : "false");
	add_samples(json, timeline, track);
	add_markers(json, timeline, track);
	json_end_object(json);
}

static struct error *write_firefox(const struct summary *summary)
{
	const struct timeline_contents *timeline = timeline_finish(summary->timeline);
	struct json json = { .output = &summary->printer->output };

	add_meta(&json, summary, timeline);
	firefox_add_code(&json, profile_frames(summary->profile), timeline);
	json_each_cell(i, &json, "threads", timeline->tracks.count)
		add_thread(&json, summary->printer->catalog, timeline, &timeline->tracks.items[i]);
	json_end_object(&json);
	json_add(&json, "\n");
	return json.error;
}

const struct summary_format firefox_summary = {
	.features = TAKES_TITLE,
	.is_document = true,
	.has_timeline = true,
	.detail = FIREFOX_DETAIL,
	.write = write_firefox,
};
