#include "filter_stage.h"

#include <unistd.h>

#include "os/guard.h"

/* These outlive the stage, as a filter's threads may. */
static struct buffer crash_message;
static volatile sig_atomic_t stray_crash;

struct filter_stage {
	struct tool *tool;
	struct filter_stage_options *options;
	struct source *source;
	struct stream_output *stream; /* which has to be closed if a filter calls exit() */
	struct stage next;
	struct durations *durations;	/* or NULL */
	struct stage after_early_hooks; /* the selection, if any, and then take_selected() */
	struct services services;
	struct capture *capture; /* if there are filters */
	VEC(struct plugin *) hooked[HOOKS];
	struct error *error; /* the first */
	bool is_in_sample;   /* finish_sample() is still to be called for it */
	bool has_kept, has_printed;
	uint64_t dropped, first_time, last_time; /* of samples, until one is kept */
};

static struct error *put_text(struct filter_stage *stage, struct bytes text)
{
	if (LIKELY(!text.size))
		return NULL;
	stage->has_printed = true;
	return stage_pass(stage->next, &(struct item){ .kind = ITEM_TEXT, .text = text });
}

static struct error *put_all_text(struct filter_stage *stage)
{
	return stage->capture ? put_text(stage, capture_take(stage->capture, true)) : NULL;
}

static ALWAYS_INLINE struct error *run_hooks(struct filter_stage *stage, enum hook hook,
					     bool *is_kept)
{
	for (size_t i = 0; i < stage->hooked[hook].count && *is_kept; i++) {
		struct plugin *plugin = stage->hooked[hook].items[i];

		stage->services.is_in_hook = true;
		int result = plugin_filter(plugin, hook, &stage->services.view);

		stage->services.is_in_hook = false;
		if (UNLIKELY(result < 0))
			return error_new("%s failed: %s returned %d", plugin->name, hook_name(hook),
					 result);
		*is_kept = !result;
	}
	return NULL;
}

/* Names every filter, because nothing tells which of them started the thread that crashed. */
static void add_suspects(const struct filter_stage *stage, struct buffer *out)
{
	vec_each(plugin, &stage->options->plugins)
		buffer_printf(out, "%s%s", plugin == stage->options->plugins.items ? "" : " or ",
			      plugin->name);
}

static NEVER_INLINE struct error *check_threads(struct filter_stage *stage)
{
	AUTO(buffer_release) struct buffer names = {};

	if (!stray_crash)
		return NULL;
	vec_each(plugin, &stage->options->plugins)
		plugin->has_crashed = true; /* Its stop() might wait for the thread forever. */
	add_suspects(stage, &names);
	return error_new("%s crashed in a thread of its own: %s", buffer_string(&names),
			 strsignal(stray_crash));
}

/* Calls come late, and a dump would be unwound with the mappings of a later time. */
static struct error *check_unwinding(const struct filter_stage *stage, uint32_t id)
{
	const struct event *event = catalog_event(stage->services.catalog, id);

	if (!stage->durations || !stage->options->plugins.count ||
	    !event_samples(event, PERF_SAMPLE_STACK_USER))
		return NULL;
	return error_new("with --durations, filters cannot see the callers in stack dumps: "
			 "run them in a second pfx-filter");
}

static NEVER_INLINE struct error *take_other(struct filter_stage *stage, struct item *item)
{
	if (item->kind == ITEM_EVENT)
		TRY(check_unwinding(stage, item->id));
	if (item->kind == ITEM_IDLE)
		TRY(put_all_text(stage));
	return stage_pass(stage->after_early_hooks, item);
}

static inline void show(struct filter_stage *stage, const struct sample *sample)
{
	services_show(&stage->services, lookup_callers(stage->services.lookup, sample));
}

/* Passes on what the hooks printed about a sample, and then the sample if it is kept. */
static ALWAYS_INLINE struct error *finish_sample(struct filter_stage *stage, struct item *item,
						 bool is_kept)
{
	stage->is_in_sample = false;
	if (stage->capture)
		TRY(put_text(stage, capture_take_after_sample(stage->capture)));
	stage->has_kept |= is_kept;
	if (UNLIKELY(!stage->has_kept)) {
		stage->last_time = item->sample->time;
		stage->first_time = stage->dropped++ ? stage->first_time : stage->last_time;
	}
	return is_kept ? stage_pass(stage->next, item) : NULL;
}

static ALWAYS_INLINE struct error *run_late_hooks(struct filter_stage *stage, struct item *item)
{
	bool is_kept = true;

	if (stage->hooked[HOOK_LATE].count && !stage->hooked[HOOK_EARLY].count)
		show(stage, item->sample);
	TRY(run_hooks(stage, HOOK_LATE, &is_kept));
	return finish_sample(stage, item, is_kept);
}

/* The stage after the selection. */
static struct error *take_selected(void *context, struct item *item)
{
	struct filter_stage *stage = context;

	return item->kind == ITEM_SAMPLE ? run_late_hooks(stage, item)
					 : stage_pass(stage->next, item);
}

/* ITEM_END is left to close_stream(), because a filter may still print when it stops. */
static inline struct error *take(void *context, struct item *item)
{
	struct filter_stage *stage = context;
	bool is_kept = true;

	if (UNLIKELY(item->kind != ITEM_SAMPLE || stray_crash))
		return item->kind == ITEM_END ? NULL : check_threads(stage) ?: take_other(stage, item);
	if (stage->hooked[HOOK_EARLY].count)
		show(stage, item->sample);
	TRY(run_hooks(stage, HOOK_EARLY, &is_kept));
	if (is_kept && !stage->services.selection)
		return run_late_hooks(stage, item);
	stage->is_in_sample = true;
	if (is_kept)
		TRY(stage_pass(stage->after_early_hooks, item));
	return stage->is_in_sample ? finish_sample(stage, item, false) : NULL;
}

static void pump(void *context)
{
	struct filter_stage *stage = context;
	const struct stage own = { .take = take, .state = stage };

	if (!stage->options->durations.is_on) {
		stage->error = tool_pump(stage->tool, stage->source, own);
		return;
	}
	stage->durations =
		durations_create(&stage->options->durations, source_machine(stage->source),
				 &stage->tool->report, own);
	stage->error = tool_pump(stage->tool, stage->source, durations_stage(stage->durations));
}

/* NULL unless a filter has been called and has not returned. */
static struct plugin *running_plugin(const struct filter_stage *stage)
{
	vec_each(plugin, &stage->options->plugins)
		if (plugin->running)
			return plugin;
	return NULL;
}

static struct error *pump_guarded(struct filter_stage *stage)
{
	int crash = run_guarded_while(&stage->services.is_in_hook, pump, stage);

	stage->services.is_in_hook = false;
	return crash ? plugin_crashed(running_plugin(stage), crash) : TAKE(stage->error) ?: check_threads(stage);
}

/* Keeping nothing is probably a mistake, unless a filter is there for what it prints. */
static void report_empty_selection(const struct filter_stage *stage)
{
	struct report *report = &stage->tool->report;

	if (stage->has_kept || !stage->dropped ||
	    (stage->has_printed && !stage->services.selection))
		return;
	if (stage->options->selection.times.count && stage->last_time != NO_TIME)
		report_notice(report, "kept none of %lu samples, whose times are from %.6f to %.6f",
			      stage->dropped, (double)stage->first_time / 1e9,
			      (double)stage->last_time / 1e9);
	else
		report_notice(report, "kept none of %lu samples", stage->dropped);
}

static struct error *close_stream(struct filter_stage *stage, struct error *error)
{
	error = error_first(error, put_all_text(stage));
	error = error_first(error, stage_pass(stage->next, &(struct item){ .kind = ITEM_END }));
	if (stage->capture)
		capture_stop(stage->capture);
	return tool_close_stream(stage->tool, stage->stream, error);
}

/* exit() has no way to take a handler back, so this is cleared when the stage is gone. */
static struct filter_stage *running_stage;

static void deliver_on_exit(int status, void *unused)
{
	struct filter_stage *stage = TAKE(running_stage);
	const struct plugin *plugin = stage ? running_plugin(stage) : NULL;

	if (!plugin)
		return;
	struct error *error = TAKE(stage->error);

	if (status || strcmp(plugin->running, "stop") != 0)
		error = error_first(error, error_new("%s failed: it called exit(%d) in %s",
						     plugin->name, status, plugin->running));
	_exit(tool_finish(stage->tool, close_stream(stage, error)));
}

static struct error *start_filters(struct filter_stage *stage)
{
	if (!stage->options->plugins.count)
		return NULL;
	TRY(capture_start(&stage->capture));
	buffer_printf(&crash_message, "%s: ", stage->tool->report.tool);
	add_suspects(stage, &crash_message);
	buffer_add_string(&crash_message,
			  " crashed, and the last samples could not be delivered\n");
	guard_threads(buffer_string(&crash_message), &stray_crash);
	running_stage = stage;
	on_exit(deliver_on_exit, NULL);
	vec_each(plugin, &stage->options->plugins) {
		plugin->services = &stage->services;
		TRY(plugin_load(plugin, &service_functions));
		for (enum hook hook = 0; hook < HOOKS; hook++)
			if (plugin->hooks[hook])
				vec_push(&stage->hooked[hook], plugin);
	}
	vec_each(plugin, &stage->options->plugins)
		TRY(plugin_start(plugin));
	return NULL;
}

struct error *filter_stage_run(struct tool *tool, struct filter_stage_options *options,
			       struct source *source, struct stage next,
			       struct stream_output *stream)
{
	struct machine *machine = source_machine(source);
	struct lookup *lookup = lookup_create(machine, &options->search, &tool->report);
	struct filter_stage stage = {
		.tool = tool,
		.options = options,
		.source = source,
		.stream = stream,
		.next = next,
		.after_early_hooks = { .take = take_selected, .state = &stage },
		.services = { .catalog = &machine->catalog,
			      .report = &tool->report,
			      .lookup = lookup },
	};

	if (!selection_options_are_empty(&options->selection)) {
		stage.services.selection = selection_create(&options->selection, &machine->catalog,
							    lookup, stage.after_early_hooks);
		stage.after_early_hooks = selection_stage(stage.services.selection);
	}
	stage.error = start_filters(&stage) ?: pump_guarded(&stage);
	durations_destroy(stage.durations);
	lookup_destroy(lookup);
	vec_each(plugin, &options->plugins)
		stage.error = error_first(stage.error, plugin_unload(plugin));
	stage.error = error_first(stage.error, put_all_text(&stage));
	if (!stage.error && stage.services.selection)
		selection_report(stage.services.selection, &tool->report);
	if (!stage.error)
		report_empty_selection(&stage);
	selection_destroy(stage.services.selection);
	services_release(&stage.services);
	for (enum hook hook = 0; hook < HOOKS; hook++)
		vec_release(&stage.hooked[hook]);
	running_stage = NULL;
	return close_stream(&stage, stage.error);
}
