#include "formats.h"

#include "summaries/summary.h"

static const struct named_format formats[] = {
	{ "text", .samples = &text_format },
	{ "csv", { ".csv" }, .samples = &csv_format, .summary = &csv_summary },
	{ "tsv", { ".tsv" }, .samples = &tsv_format, .summary = &tsv_summary },
	{ "jsonl", { ".jsonl" }, .samples = &jsonl_format, .summary = &jsonl_summary },
	{ "report", .summary = &report_summary },
	{ "annotate", .summary = &annotate_summary },
	{ "folded", { ".folded", ".collapsed" }, .summary = &folded_summary },
	{ "flamegraph", { ".svg" }, .summary = &flamegraph_summary },
	{ "pprof", { ".pprof", ".pb.gz", ".pgo" }, OUTPUT_BINARY, .summary = &pprof_summary },
	{ "firefox", { ".json" }, .summary = &firefox_summary },
};

static const struct named_format *find_by_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (!strcmp(name, formats[i].name))
			return &formats[i];
	return NULL;
}

static const struct named_format *find_by_suffix(const char *path)
{
	for (size_t i = 0; path && i < COUNT_OF(formats); i++)
		for (size_t j = 0; j < COUNT_OF(formats[i].suffixes) && formats[i].suffixes[j]; j++)
			if (ends_with(path, formats[i].suffixes[j]))
				return &formats[i];
	return NULL;
}

struct error *formats_parse(void *target, const char *name)
{
	const struct named_format **named = target;
	AUTO(buffer_release) struct buffer known = {};

	*named = find_by_name(name);
	if (*named)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		buffer_printf(&known, "%s%s", i ? ", " : "", formats[i].name);
	return error_usage("unknown format '%s': the formats are %s", name, buffer_string(&known));
}

/* The name of a given option for summaries that needs more than these features, or NULL. */
static const char *find_unsupported(const struct summary_options *options, unsigned features)
{
	if (options->sort.count && !(features & TAKES_SORT))
		return "--sort";
	if (options->rows.relation != ROWS_ALL && !(features & TAKES_SORT))
		return options->rows.relation == ROWS_CALLERS ? "--callers" : "--callees";
	if (options->baseline && !(features & TAKES_BASELINE))
		return "--baseline";
	if (options->is_reversed && !(features & TAKES_REVERSE))
		return "--reverse";
	return options->title && !(features & TAKES_TITLE) ? "--title" : NULL;
}

/* The name of any option for summaries that was given, or NULL. */
static const char *find_summary_option(const struct summary_options *options)
{
	if (options->weight.kind != WEIGHT_DEFAULT)
		return "--weight";
	return options->span ? "--every" : find_unsupported(options, 0);
}

static struct error *check_summary(const struct named_format *named,
				   const struct print_options *print, const char *output_path)
{
	const struct summary_options *options = &print->summary;
	const char *unsupported = find_unsupported(options, named->summary->features);

	if (named->summary->has_timeline && options->weight.kind != WEIGHT_DEFAULT)
		unsupported = "--weight";
	if (named->summary->has_timeline && print->fields.count)
		unsupported = "-F";
	if (unsupported)
		return error_usage("--format %s has no use for %s", named->name, unsupported);
	if (options->span && options->baseline)
		return error_usage("choose one of --every and --baseline");
	if (options->span && named->summary->is_document &&
	    !summary_has_file_per_span(options, output_path))
		return error_usage(
			"--every: each span needs a file of its own, as in -o %%H%%M%%S%s",
			named->suffixes[0]);
	return NULL;
}

struct error *formats_choose(const struct named_format *named, const char *output_path,
			     struct print_options *options, const struct format **format,
			     unsigned *output_flags)
{
	static const struct named_format script = { .samples = &script_format };
	static const struct named_format starter = { .samples = &starter_format };
	const char *summary_option = find_summary_option(&options->summary);

	if (!!options->script + !!options->starter_language + !!named > 1)
		return error_usage("choose one of --format, -s and --gen-script");
	if (options->script || options->starter_language)
		named = options->script ? &script : &starter;
	named = named ?: find_by_suffix(output_path) ?: find_by_name(summary_option ? "report" : "text");
	if (summary_option && !named->summary)
		return error_usage("%s is for summaries, such as --format report", summary_option);
	*format = summary_option || !named->samples ? &summing_format : named->samples;
	*output_flags = named->output_flags;
	if (*format != &text_format && *format != &script_format &&
	    memchr(options->shows, true, sizeof(options->shows)))
		return error_usage("the --show options are for text and scripts");
	if (*format != &summing_format)
		return NULL;
	options->summary.format = named->summary;
	return check_summary(named, options, output_path);
}
