#include "figures.h"

#include "../common/values.h"

void add_share(struct buffer *out, uint64_t part, uint64_t whole)
{
	buffer_printf(out, "%.2f%%", whole ? 100 * (double)part / (double)whole : 0);
}

void add_weight(struct buffer *out, const struct profile_event *event, uint64_t weight)
{
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };
	static const char *const counts[] = { "", "k", "M", "G", "T", "P", "E", NULL };
	const char *const *unit = event->is_time ? times : counts;
	double value = (double)weight;

	if (weight < (event->is_time ? 1000 : 100000)) {
		buffer_printf(out, "%lu%s", weight, weight ? *unit : "");
		return;
	}
	for (; value >= 999.5 && unit[1]; unit++)
		value /= 1000;
	buffer_printf(out, "%.*f%s", value < 9.995 ? 2 : value < 99.95, value, *unit);
}

static void begin_heading(struct buffer *out, const struct summary *summary)
{
	uint64_t span = summary->printer->options->summary.span;

	buffer_add_string(out, "# ");
	if (!span || !summary->end)
		return;
	if (summary->has_wall_clock) {
		add_time_of_day(out, summary->start + summary->wall_offset, false);
	} else {
		add_whole_seconds(out, summary->start, 0);
		add_decimals(out, summary->start, false);
	}
	out->size -= strlen("000"); /* milliseconds are enough */
	buffer_add_char(out, ' ');
}

static void end_heading(struct buffer *out, const struct summary *summary)
{
	if (summary->has_bad_baseline)
		buffer_add_string(out,
				  " (the baseline is incomplete, so do not trust the changes)");
	else if (summary->failure)
		buffer_add_string(out, " (the input is incomplete)");
	if (summary->lost)
		buffer_printf(out, " (%lu lost while recording)", summary->lost);
	buffer_add_char(out, '\n');
}

void add_event_heading(struct buffer *out, const struct summary *summary, uint32_t id)
{
	const struct profile_event *event = profile_event(summary->profile, id);
	uint64_t weight = event->sums[SUM_WEIGHT], baseline = event->sums[SUM_BASELINE];

	begin_heading(out, summary);
	add_escaped(out, SYNTAX_PLAIN, bytes_of_string(event->name));
	buffer_add_string(out, ": ");
	if (strcmp(event->unit, "samples") != 0) {
		add_weight(out, event, weight);
		if (!event->is_time)
			buffer_printf(out, " %s", event->unit);
		buffer_add_string(out, " in ");
	}
	buffer_printf(out, "%lu sample%s", event->sums[SUM_SAMPLES],
		      event->sums[SUM_SAMPLES] == 1 ? "" : "s");
	if (summary->has_baseline) {
		buffer_add_string(out, ", against ");
		add_weight(out, event, baseline);
		buffer_add_string(out, " in the baseline");
	}
	if (baseline)
		buffer_printf(out, " (%+.1f%%)", 100 * ((double)weight / (double)baseline - 1));
	end_heading(out, summary);
}

void add_empty_heading(struct buffer *out, const struct summary *summary)
{
	begin_heading(out, summary);
	buffer_add_string(out, "no samples");
	end_heading(out, summary);
}
