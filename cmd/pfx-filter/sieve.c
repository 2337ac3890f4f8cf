#include "sieve.h"

#include <unistd.h>

struct sieve {
	struct tool *tool;
	struct sieve_options *options;
	const struct catalog *catalog;
	struct stream_output *stream;
	struct lookup lookup;
	struct services services;
	struct capture *capture; /* if there are filters */
};

static struct error *put(struct sieve *sieve, const struct item *item)
{
	return stream_writer_put(&sieve->stream->writer, sieve->catalog, item);
}

static struct error *put_text(struct sieve *sieve, struct bytes text)
{
	return text.size ? put(sieve, &(struct item){ ITEM_TEXT, .text = text }) : NULL;
}

static struct error *put_all_text(struct sieve *sieve)
{
	return sieve->capture ? put_text(sieve, capture_take(sieve->capture, true)) : NULL;
}

static inline struct error *run_hooks(struct sieve *sieve, enum hook hook, bool *is_kept)
{
	vec_each(plugin, &sieve->options->plugins)
		if (*is_kept && plugin->hooks[hook])
			TRY(plugin_filter(plugin, hook, &sieve->services.view, is_kept));
	return NULL;
}

static struct error *take(void *context, struct item *item)
{
	struct sieve *sieve = context;
	struct selection *selection = &sieve->options->selection;
	bool is_kept = true;

	if (UNLIKELY(item->kind != ITEM_SAMPLE)) {
		lookup_take(&sieve->lookup, item);
		services_take(&sieve->services, item);
		TRY(selection_take(selection, sieve->catalog, item));
		if (item->kind == ITEM_IDLE)
			TRY(put_all_text(sieve));
		return put(sieve, item);
	}
	if (sieve->capture)
		services_show(&sieve->services, item->sample);
	TRY(run_hooks(sieve, HOOK_EARLY, &is_kept));
	is_kept = is_kept && (!sieve->services.selects ||
			      selection_picks(selection, &sieve->lookup, item->sample));
	TRY(run_hooks(sieve, HOOK_LATE, &is_kept));
	if (sieve->capture)
		TRY(put_text(sieve, capture_take_after_sample(sieve->capture)));
	return is_kept ? put(sieve, item) : NULL;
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

	for (size_t i = 0; sieve && i < sieve->options->plugins.count; i++) {
		const struct plugin *plugin = &sieve->options->plugins.items[i];

		if (plugin->running)
			_exit(tool_finish(
				sieve->tool,
				close_stream(sieve,
					     error_new("%s failed: it called exit(%d) in %s",
						       plugin->name, status, plugin->running))));
	}
}

static struct error *start_filters(struct sieve *sieve)
{
	if (!sieve->options->plugins.count)
		return NULL;
	TRY(capture_start(&sieve->capture));
	running_sieve = sieve;
	on_exit(deliver_on_exit, NULL);
	vec_each(plugin, &sieve->options->plugins) {
		plugin->services = &sieve->services;
		TRY(plugin_load(plugin, &service_functions));
	}
	vec_each(plugin, &sieve->options->plugins)
		TRY(plugin_start(plugin));
	return NULL;
}

struct error *sieve_run(struct tool *tool, struct sieve_options *options, struct source *source,
			struct stream_output *stream)
{
	struct sieve sieve = { tool, options, &source->machine.catalog, stream,
			       .services = { &sieve.lookup, &options->selection,
					     !selection_is_empty(&options->selection) } };

	resolver_init(&sieve.lookup.resolver, &source->machine, &options->search, &tool->report);
	struct error *error = start_filters(&sieve) ?: tool_pump(tool, source, take, &sieve);

	if (!error)
		selection_report(&options->selection, &tool->report);
	lookup_release(&sieve.lookup);
	vec_each(plugin, &options->plugins)
		error = error_first(error, plugin_unload(plugin));
	services_release(&sieve.services);
	running_sieve = NULL;
	return close_stream(&sieve, error);
}
