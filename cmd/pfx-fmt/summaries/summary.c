#include "summary.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/format.h"
#include "machine/losses.h"
#include "sort_keys.h"
#include "timeline.h"

struct summing {
	struct printer *printer;
	const struct summary_options *options;
	struct profile_options profile_options;
	struct row_options row_options;
	field_set fields;	/* of -F */
	struct sort_keys *keys; /* or NULL */
	struct profile *profile;
	struct timeline *timeline; /* or NULL */

	struct source *baseline; /* or NULL; it is read when the input has ended */
	bool has_bad_baseline;
	struct printer baseline_printer; /* for the keys of its samples */

	/* The span that is being summed. Without --every, it lasts to the end of the input. */
	bool has_started, has_samples;
	uint64_t start, end;
	uint64_t last_time; /* of its latest sample */
	size_t spans_written;
	struct losses losses; /* of the whole input so far */
	uint64_t lost_before; /* their total when the last span was written */

	/* For a file per span. */
	const char *pattern;
	char *last_name;  /* that the pattern gave */
	unsigned repeats; /* how often it gave that name before */
};

bool summary_has_file_per_span(const struct summary_options *options, const char *output_path)
{
	return options->span && output_path && strchr(output_path, '%');
}

bool summary_opens_output(const struct summary_options *options, const char *output_path)
{
	struct stat status;

	if (summary_has_file_per_span(options, output_path))
		return true;
	/* Any other path is opened at once, so that a wrong one does not cost a live recording. */
	return options->format && options->format->reads_sources &&
	       !is_standard_stream(output_path) && !stat(output_path, &status) &&
	       S_ISREG(status.st_mode) && !access(output_path, W_OK);
}

static const struct {
	enum field field;
	enum stack_labels label;
} label_fields[] = { { FIELD_HOST, LABEL_HOST },
		     { FIELD_COMM, LABEL_COMM },
		     { FIELD_PID, LABEL_PID },
		     { FIELD_TID, LABEL_TID } };

/* In a summary, -F changes the labels of stacks. A list without signs adds to them. */
static struct error *apply_fields(struct summing *summing)
{
	const field_set allowed = F(HOST) | F(COMM) | F(PID) | F(TID) | F(EVENT) | F(PERIOD);
	unsigned labels = summing->options->format->labels;

	/* A program's name often differs in a baseline, and then no two stacks would be equal. */
	if (summing->options->baseline)
		labels &= ~LABEL_COMM;
	summing->fields = F(PERIOD);
	for (size_t i = 0; i < COUNT_OF(label_fields); i++)
		if (labels & label_fields[i].label)
			summing->fields |= FIELD_BIT(label_fields[i].field);
	vec_each(word, &summing->printer->options->fields) {
		if (word->action == WORD_CLEAR)
			continue;
		if (summing->options->format->has_rows && word->field != FIELD_PERIOD &&
		    word->field != FIELD_EVENT)
			return error_usage(
				"-F: '%s' has no place in a report: --sort chooses its keys",
				word->name);
		if (!(FIELD_BIT(word->field) & allowed))
			return error_usage(
				"-F: '%s' has no place in a summary of stacks, which takes "
				"comm, pid, tid, host, event and period",
				word->name);
		summing->fields = field_word_apply(word, summing->fields);
	}
	for (size_t i = 0; i < COUNT_OF(label_fields); i++)
		if (summing->fields & FIELD_BIT(label_fields[i].field))
			summing->profile_options.labels |= label_fields[i].label;
	if (!(summing->fields & F(PERIOD)) && summing->options->weight.kind == WEIGHT_DEFAULT)
		summing->profile_options.weight.kind = WEIGHT_COUNT;
	return NULL;
}

static struct error *choose_rows(struct summing *summing)
{
	const struct summary_format *format = summing->options->format;
	struct row_options *rows = &summing->row_options;

	*rows = summing->options->rows;
	rows->detail = format->detail;
	if (format->features & TAKES_SORT) {
		TRY(sort_keys_create(summing->printer, format->syntax, &summing->keys));
		rows->detail |= sort_keys_detail(summing->keys);
	}
	bool needs_names =
		(rows->detail & (DETAIL_NAME | DETAIL_SYMBOL_OFFSET)) || rows->focus.count;

	summing->profile_options.rows = rows;
	summing->profile_options.lists_waits =
		format->lists_waits && !summing->options->sort.count && !rows->focus.count &&
		!summing->options->baseline && summing->profile_options.weight.kind != WEIGHT_COUNT;
	summing->profile_options.needed_site_flags = rows->detail & DETAIL_LINE
							     ? SITE_NAMED | SITE_LINED
						     : needs_names ? SITE_NAMED
								   : 0;
	return NULL;
}

/* It is opened before the input is read, so that a wrong path does not cost a live recording. */
static struct error *open_baseline(struct summing *summing)
{
	TRY(source_open(summing->options->baseline, &summing->printer->tool->report,
			&summing->baseline));
	printer_init(&summing->baseline_printer, summing->printer->options, summing->printer->tool,
		     source_machine(summing->baseline));
	source_ignore_mappings(summing->baseline);
	return source_identify(summing->baseline);
}

/* Starts an empty profile, in place of the last one. */
static void begin_profile(struct summing *summing)
{
	timeline_destroy(summing->timeline);
	profile_destroy(summing->profile);
	summing->profile = profile_create(&summing->profile_options, summing->printer->catalog);
	if (summing->options->format->has_timeline)
		summing->timeline = timeline_create(summing->printer, summing->profile);
}

static struct error *create(struct printer *printer, void **state)
{
	const struct summary_options *options = &printer->options->summary;
	const struct summary_format *format = options->format;
	struct summing *summing = *state = xcalloc(1, sizeof(*summing));

	summing->printer = printer;
	summing->options = options;
	summing->profile_options = (struct profile_options){
		.chains = &printer->options->chains,
		.weight = options->weight,
		.needed_site_flags = SITE_NAMED,
		.detail = format->detail,
		.has_separate_labels = format->has_separate_labels,
		.is_reversed = options->is_reversed,
		.sum_count = 1 + (format->counts_samples ? SUM_SAMPLES
				  : options->baseline	 ? SUM_BASELINE
							 : SUM_WEIGHT),
	};
	if (summary_has_file_per_span(options, printer->tool->output_path))
		summing->pattern = printer->tool->output_path;
	TRY(apply_fields(summing));
	if (format->has_rows)
		TRY(choose_rows(summing));
	begin_profile(summing);
	return options->baseline ? open_baseline(summing) : NULL;
}

static void destroy(void *state)
{
	struct summing *summing = state;

	timeline_destroy(summing->timeline);
	profile_destroy(summing->profile);
	sort_keys_destroy(summing->keys);
	printer_release(&summing->baseline_printer);
	source_close(summing->baseline);
	free(summing->last_name);
	free(summing);
}

/* If the pattern is too coarse to tell spans apart, the later ones are name-2.svg and so on. */
static char *name_file(struct summing *summing, const struct summary *summary)
{
	time_t seconds = (time_t)((summary->start + summary->wall_offset) / NS_PER_SECOND);
	char name[PATH_MAX];
	struct tm local;

	if (!localtime_r(&seconds, &local) ||
	    !strftime(name, sizeof(name), summing->pattern, &local))
		return NULL;
	bool is_repeated = summing->last_name && !strcmp(name, summing->last_name);
	const char *suffix = strchrnul(basename(name), '.');

	summing->repeats = is_repeated ? summing->repeats + 1 : 0;
	string_replace(&summing->last_name, name);
	return is_repeated ? xasprintf("%.*s-%u%s", (int)(suffix - name), name,
				       summing->repeats + 1, suffix)
			   : xstrdup(name);
}

static struct error *refuse_source(const struct frame_table *frames, const char *output_path)
{
	AUTO(read_set_release) struct read_set sources = {};
	AUTO(map_release) struct map seen = {};

	for (uint32_t id = 1; id < frame_table_end(frames); id++) {
		uint32_t file = frame_table_get(frames, id)->file;

		if (file && !map_get(&seen, file, 0))
			read_set_add_path(&sources, frame_table_text(frames, file));
		map_put(&seen, file, 0, true);
	}
	return read_set_refuse(&sources, output_path);
}

static struct error *open_output(struct summing *summing, const char *path)
{
	struct printer *printer = summing->printer;

	if (summing->options->format->reads_sources) {
		TRY(refuse_source(profile_frames(summing->profile), path));
		/* A later span may need other sources. */
		printer->tool->read_set.is_incomplete = summing->options->span;
	}
	return tool_open_path(printer->tool, path, &printer->output, 0);
}

static struct error *write_file(struct summing *summing, const struct summary *summary)
{
	struct printer *printer = summing->printer;
	AUTO_FREE char *name = name_file(summing, summary);

	if (!name)
		return error_new("-o: the pattern '%s' gives no file name", summing->pattern);
	struct error *error =
		open_output(summing, name) ?: summing->options->format->write(summary);

	return error_first(error, output_close(&printer->output));
}

static void find_wall_clock(const struct catalog *catalog, struct summary *summary)
{
	for (uint32_t id = 1; id < catalog_host_end(catalog); id++) {
		if (catalog_host(catalog, id)->flags & HOST_WALL_CLOCK) {
			summary->has_wall_clock = true;
			summary->wall_offset = catalog_host(catalog, id)->wall_offset;
			return;
		}
	}
}

static void notice_missing_stage(struct summing *summing)
{
	if (profile_missing(summing->profile))
		printer_notice_missing_stage(summing->printer, profile_missing(summing->profile));
}

static struct error *write_summary(struct summing *summing, uint64_t end, const char *failure)
{
	struct printer *printer = summing->printer;
	struct summary summary = {
		.printer = printer,
		.profile = summing->profile,
		.keys = summing->keys,
		.timeline = summing->timeline,
		.has_baseline = summing->baseline,
		.has_bad_baseline = summing->has_bad_baseline,
		.shows_events =
			profile_event_count(summing->profile) > 1 || (summing->fields & F(EVENT)),
		.is_first = summing->pattern || !summing->spans_written,
		.failure = failure,
		.lost = losses_total(&summing->losses) - summing->lost_before,
		.start = summing->start,
		.end = MAX(end, summing->start),
	};

	find_wall_clock(printer->catalog, &summary);
	summing->spans_written++;
	summing->lost_before += summary.lost;
	if (summing->pattern)
		return write_file(summing, &summary);
	if (printer->output.fd < 0)
		TRY(open_output(summing, printer->tool->output_path));
	return summing->options->format->write(&summary) ?: output_flush(&printer->output);
}

/* Writes the span that has ended, and starts the one that `time` is in with an empty profile. */
static struct error *end_span(struct summing *summing, uint64_t time)
{
	uint64_t span = summing->options->span;
	struct error *error = NULL;

	if (summing->has_samples || summing->printer->output.is_terminal) {
		notice_missing_stage(summing);
		error = write_summary(summing, summing->end, NULL);
		if (summing->keys)
			sort_keys_clear(summing->keys);
		begin_profile(summing);
	}
	summing->has_samples = false;
	summing->start += (time - summing->start) / span * span;
	summing->end = summing->start + MIN(span, NO_TIME - summing->start);
	return error;
}

/* For the first sample, and for one that is past the end of the span or has no time. */
static NEVER_INLINE struct error *place_sample(struct summing *summing, uint64_t time)
{
	uint64_t span = summing->options->span;

	if (!summing->has_started && !profile_event_count(summing->profile) &&
	    summing->options->weight.field)
		return error_new("--weight: no event has a number called '%s': see pfx-decode "
				 "--evlist --trace-fields",
				 summing->options->weight.field);
	if (!summing->has_started && !profile_event_count(summing->profile) &&
	    summing->options->weight.kind == WEIGHT_DURATION)
		return error_new(
			"--weight: no event has durations: put pfx-filter --durations before pfx-fmt");
	if (time == NO_TIME && (span || summing->timeline))
		return error_new("%s: the samples have no times: record with -T",
				 span ? "--every" : "--format firefox");
	if (summing->has_started)
		return span ? end_span(summing, time) : NULL;
	summing->has_started = true;
	summing->start = time == NO_TIME ? 0 : time;
	summing->end = span ? time + MIN(span, NO_TIME - time) : NO_TIME;
	return NULL;
}

static inline void add_sample(struct summing *summing, const struct sample *sample)
{
	profile_add(summing->profile, sample,
		    summing->keys ? sort_keys_find(summing->keys, sample) : 0);
}

static void add_other(struct summing *summing, const struct item *item)
{
	if (item->kind == ITEM_EVENT)
		profile_take_event(summing->profile, item->id);
	if (item->kind == ITEM_EVENT && summing->timeline)
		timeline_take_event(summing->timeline, item->id);
	if (summing->keys)
		sort_keys_take(summing->keys, item);
}

static struct error *take_sample(void *state, const struct sample *sample)
{
	struct summing *summing = state;

	if (UNLIKELY(sample->time >= summing->end))
		TRY(place_sample(summing, sample->time));
	if (LIKELY(sample->time != NO_TIME))
		summing->last_time = sample->time;
	summing->has_samples = true;
	if (summing->timeline)
		timeline_add(summing->timeline, sample);
	else
		add_sample(summing, sample);
	return NULL;
}

static struct error *take_other(void *state, const struct item *item)
{
	struct summing *summing = state;

	add_other(summing, item);
	if (item->kind == ITEM_SIDEBAND)
		losses_count(&summing->losses, item->sideband);
	/* A watermark ends a span on time, even if the program has gone quiet. */
	if (item->kind == ITEM_WATERMARK && summing->options->span && summing->has_started &&
	    item->time >= summing->end)
		return end_span(summing, item->time);
	/* Someone who records live should not have to wait for the end to hear of this. */
	if (item->kind == ITEM_IDLE)
		notice_missing_stage(summing);
	return NULL;
}

static struct error *take_baseline_item(void *state, struct item *item)
{
	struct summing *summing = state;

	if (item->kind == ITEM_SAMPLE) {
		add_sample(summing, item->sample);
	} else {
		add_other(summing, item);
		printer_take(&summing->baseline_printer, item);
	}
	return NULL;
}

static struct error *read_baseline(struct summing *summing)
{
	struct tool *tool = summing->printer->tool;
	struct profile *profile = summing->profile;
	unsigned missing_before = profile_missing(profile);
	bool has_common_event = !summing->has_samples;

	profile_start_baseline(profile, summing->baseline_printer.catalog);
	TRY(tool_pump(tool, summing->baseline,
		      (struct stage){ .take = take_baseline_item, .state = summing }));
	if (profile_missing(profile) != missing_before)
		return error_new("the baseline has no %s: make it with pfx-symbolize%s",
				 profile_missing(profile) & SITE_NAMED ? "symbols" : "source lines",
				 profile_missing(profile) & SITE_LINED ? " --srcline" : "");
	for (uint32_t id = 1; id <= profile_event_count(profile); id++)
		has_common_event |= profile_event(profile, id)->sums[SUM_WEIGHT] &&
				    profile_event(profile, id)->sums[SUM_BASELINE];
	if (!has_common_event)
		report_notice(&tool->report, "the baseline has no samples of the input's events");
	return NULL;
}

/* A bad baseline is an error, but the summary is still written, as the input may have been live. */
static struct error *finish(void *state, const char *failure)
{
	struct summing *summing = state;

	notice_missing_stage(summing);
	if (summing->keys)
		sort_keys_end_input(summing->keys,
				    summing->baseline ? &summing->baseline_printer : NULL);
	if (!summing->has_samples && (summing->spans_written || summing->pattern))
		return NULL;
	struct error *error = summing->baseline ? read_baseline(summing) : NULL;

	summing->has_bad_baseline = error && !failure;
	if (summing->has_bad_baseline)
		failure = error->message;
	return error_first(error, write_summary(summing, summing->last_time, failure));
}

const struct format summing_format = {
	.create = create,
	.destroy = destroy,
	.sample = take_sample,
	.other = take_other,
	.finish = finish,
};
