#include "sieve.h"

#include <unistd.h>

#include "base/guard.h"

/* These outlive the sieve, as a filter's threads may. */
static struct buffer last_words;
static volatile sig_atomic_t stray_crash;

struct sieve {
	struct tool *tool;
	struct sieve_options *options;
	struct source *source;
	struct stream_output *stream;
	struct lookup lookup;
	struct services services;
	struct capture *capture; /* if there are filters */
	VEC(struct plugin *) hooked[HOOKS];
	struct error *error; /* the first */
	bool has_kept;
	uint64_t dropped, first_time, last_time; /* of samples, until one is kept */
};

static struct error *put(struct sieve *sieve, const struct item *item)
{
	return stream_writer_put(&sieve->stream->writer, &sieve->source->machine.catalog, item);
}

static struct error *put_text(struct sieve *sieve, struct bytes text)
{
	return text.size ? put(sieve, &(struct item){ ITEM_TEXT, .text = text }) : NULL;
}

static struct error *put_all_text(struct sieve *sieve)
{
	return sieve->capture ? put_text(sieve, capture_take(sieve->capture, true)) : NULL;
}

static ALWAYS_INLINE struct error *run_hooks(struct sieve *sieve, enum hook hook, bool *is_kept)
{
	for (size_t i = 0; i < sieve->hooked[hook].count && *is_kept; i++) {
		struct plugin *plugin = sieve->hooked[hook].items[i];

		sieve->services.is_in_hook = true;
		int result = plugin_filter(plugin, hook, &sieve->services.view);

		sieve->services.is_in_hook = false;
		if (UNLIKELY(result < 0))
			return error_new("%s failed: %s returned %d", plugin->name, hook_name(hook),
					 result);
		*is_kept = !result;
	}
	return NULL;
}

/* Nothing tells whose thread it was. */
static void add_suspects(const struct sieve *sieve, struct buffer *out)
{
	vec_each(plugin, &sieve->options->plugins)
		buffer_printf(out, "%s%s", plugin == sieve->options->plugins.items ? "" : " or ",
			      plugin->name);
}

static NEVER_INLINE struct error *check_threads(struct sieve *sieve)
{
	AUTO(buffer_release) struct buffer names = {};

	if (!stray_crash)
		return NULL;
	vec_each(plugin, &sieve->options->plugins)
		plugin->has_crashed = true; /* since stop() would wait for the thread */
	add_suspects(sieve, &names);
	return error_new("%s crashed in a thread of its own: %s", buffer_string(&names),
			 strsignal(stray_crash));
}

static NEVER_INLINE struct error *take_other(struct sieve *sieve, const struct item *item)
{
	lookup_take(&sieve->lookup, item);
	services_take(&sieve->services, item);
	TRY(selection_take(&sieve->options->selection, &sieve->source->machine.catalog, item));
	if (item->kind == ITEM_IDLE)
		TRY(put_all_text(sieve));
	return item->kind == ITEM_NOTE &&
			       !selection_picks_note(&sieve->options->selection, item->note)
		       ? NULL
		       : put(sieve, item);
}

static inline struct error *take(void *context, struct item *item)
{
	struct sieve *sieve = context;
	bool is_kept = true;

	if (UNLIKELY(item->kind != ITEM_SAMPLE || stray_crash))
		return check_threads(sieve) ?: take_other(sieve, item);
	if (sieve->capture)
		services_show(&sieve->services, item->sample);
	TRY(run_hooks(sieve, HOOK_EARLY, &is_kept));
	is_kept = is_kept &&
		  (!sieve->services.selects ||
		   selection_picks(&sieve->options->selection, &sieve->lookup, item->sample));
	TRY(run_hooks(sieve, HOOK_LATE, &is_kept));
	if (sieve->capture)
		TRY(put_text(sieve, capture_take_after_sample(sieve->capture)));
	sieve->has_kept |= is_kept;
	if (UNLIKELY(!sieve->has_kept)) {
		sieve->last_time = item->sample->time;
		sieve->first_time = sieve->dropped++ ? sieve->first_time : sieve->last_time;
	}
	return is_kept ? put(sieve, item) : NULL;
}

static void pump(void *context)
{
	struct sieve *sieve = context;

	sieve->error = tool_pump(sieve->tool, sieve->source, take, sieve);
}

/* NULL unless a filter has been called and has not returned. */
static struct plugin *running_plugin(const struct sieve *sieve)
{
	vec_each(plugin, &sieve->options->plugins)
		if (plugin->running)
			return plugin;
	return NULL;
}

static struct error *pump_guarded(struct sieve *sieve)
{
	int crash = run_guarded_while(&sieve->services.is_in_hook, pump, sieve);

	sieve->services.is_in_hook = false;
	return crash ? plugin_crashed(running_plugin(sieve), crash) : TAKE(sieve->error) ?: check_threads(sieve);
}

/* A filter may be there only for what it prints, but a selection of nothing is a mistake. */
static void report_empty_selection(const struct sieve *sieve)
{
	struct report *report = &sieve->tool->report;

	if (!sieve->services.selects || sieve->has_kept || !sieve->dropped)
		return;
	if (sieve->options->selection.times.count && sieve->last_time != NO_TIME)
		report_notice(report, "kept none of %lu samples, whose times are from %.6f to %.6f",
			      sieve->dropped, (double)sieve->first_time / 1e9,
			      (double)sieve->last_time / 1e9);
	else
		report_notice(report, "kept none of %lu samples", sieve->dropped);
}

static struct error *close_stream(struct sieve *sieve, struct error *error)
{
	error = error_first(error, put_all_text(sieve));
	if (sieve->capture)
		capture_stop(sieve->capture);
	return tool_close_stream(sieve->tool, sieve->stream, error);
}

/* exit() has no way to take a handler back, so this is cleared when the sieve is gone. */
static struct sieve *running_sieve;

static void deliver_on_exit(int status, void *unused)
{
	struct sieve *sieve = TAKE(running_sieve);
	const struct plugin *plugin = sieve ? running_plugin(sieve) : NULL;

	if (!plugin)
		return;
	struct error *error = TAKE(sieve->error);

	if (status || strcmp(plugin->running, "stop") != 0)
		error = error_first(error, error_new("%s failed: it called exit(%d) in %s",
						     plugin->name, status, plugin->running));
	_exit(tool_finish(sieve->tool, close_stream(sieve, error)));
}

static struct error *start_filters(struct sieve *sieve)
{
	if (!sieve->options->plugins.count)
		return NULL;
	TRY(capture_start(&sieve->capture));
	buffer_printf(&last_words, "%s: ", sieve->tool->report.tool);
	add_suspects(sieve, &last_words);
	buffer_add_string(&last_words, " crashed, and the last samples could not be delivered\n");
	guard_threads(buffer_string(&last_words), &stray_crash);
	running_sieve = sieve;
	on_exit(deliver_on_exit, NULL);
	vec_each(plugin, &sieve->options->plugins) {
		plugin->services = &sieve->services;
		TRY(plugin_load(plugin, &service_functions));
		for (enum hook hook = 0; hook < HOOKS; hook++)
			if (plugin->hooks[hook])
				vec_push(&sieve->hooked[hook], plugin);
	}
	vec_each(plugin, &sieve->options->plugins)
		TRY(plugin_start(plugin));
	return NULL;
}

struct error *sieve_run(struct tool *tool, struct sieve_options *options, struct source *source,
			struct stream_output *stream)
{
	struct sieve sieve = { tool, options, source, stream,
			       .services = { &sieve.lookup, &options->selection,
					     !selection_is_empty(&options->selection) } };

	resolver_init(&sieve.lookup.resolver, &source->machine, &options->search, &tool->report);
	sieve.error = start_filters(&sieve) ?: pump_guarded(&sieve);
	if (!sieve.error) {
		selection_report(&options->selection, &tool->report);
		report_empty_selection(&sieve);
	}
	lookup_release(&sieve.lookup);
	vec_each(plugin, &options->plugins)
		sieve.error = error_first(sieve.error, plugin_unload(plugin));
	services_release(&sieve.services);
	for (enum hook hook = 0; hook < HOOKS; hook++)
		vec_release(&sieve.hooked[hook]);
	running_sieve = NULL;
	return close_stream(&sieve, sieve.error);
}
