#include "symbolize/unwinding.h"

#include "resolve/unwinder.h"
#include "symbolize/percent.h"
#include "symbolize/runtime_stats.h"
#include "symbolize/walkers.h"

struct chain_stats {
	uint64_t chains;
	uint64_t truncated[TRUNCATION_KINDS]; /* by reason */
	uint64_t callerless;	 /* chains by frame pointers that end at the sampled function */
	uint32_t full_dump_size; /* of the last dump that was too small */
};

struct unwinding {
	struct machine *machine;
	struct unwinding_options options;
	struct stage next;
	struct unwinder *unwinder;
	struct walkers *walkers; /* the stage in front of this one, or NULL */
	uint64_t samples;
	struct chain_stats stats;
	struct runtime_stats runtimes;
};

static struct error *take(void *state, struct item *item);

struct unwinding *unwinding_create(struct machine *machine, const struct input *input,
				   struct resolver *resolver, struct unwinding_options options,
				   struct stage next)
{
	struct unwinding *unwinding = xcalloc(1, sizeof(*unwinding));

	*unwinding = (struct unwinding){ .machine = machine,
					 .options = options,
					 .next = next,
					 .unwinder = unwinder_create(machine, resolver) };
	unwinding->walkers = walkers_create(machine, unwinding->unwinder, input,
					    (struct stage){ .take = take, .state = unwinding });
	return unwinding;
}

void unwinding_destroy(struct unwinding *unwinding)
{
	if (!unwinding)
		return;
	walkers_destroy(unwinding->walkers);
	unwinder_destroy(unwinding->unwinder);
	free(unwinding);
}

/* Without frame pointers, the sampled function is followed by nothing, or by garbage. */
static bool lacks_callers(const struct catalog *catalog, struct ids frames)
{
	size_t mapped = 0;

	while (frames.count-- && mapped < 2 &&
	       catalog_location(catalog, frames.items[frames.count])->mode == PERF_RECORD_MISC_USER)
		mapped += catalog_site_of(catalog, frames.items[frames.count])->module != 0;
	return mapped == 1;
}

static void count_chain(struct unwinding *unwinding, const struct sample *sample)
{
	const struct catalog *catalog = &unwinding->machine->catalog;
	struct chain_stats *stats = &unwinding->stats;
	const struct event *event = sample_event(catalog, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	uint64_t reason = sample_number(sample, PART_TRUNCATION);
	bool is_callerless = !event->attr.sample_stack_user && (!reason || frames.count > 2) &&
			     lacks_callers(catalog, frames);
	bool is_broken = is_callerless ||
			 (reason && reason != TRUNCATED_DEPTH && reason != TRUNCATED_DUMP_FULL);
	bool is_explained =
		is_broken && unwinding->machine->has_runtimes &&
		runtime_stats_count_broken(&unwinding->runtimes, unwinding->machine, sample);

	stats->chains++;
	stats->callerless += is_callerless && !is_explained;
	if (is_callerless)
		reason = NOT_TRUNCATED;
	stats->truncated[reason < TRUNCATION_KINDS ? reason : TRUNCATED_BAD_FRAME]++;
	if (reason == TRUNCATED_DUMP_FULL)
		stats->full_dump_size = event->attr.sample_stack_user;
}

static void complete_chain(struct unwinding *unwinding, struct sample *sample)
{
	if (sample_has(sample, PART_USER_REGS))
		unwind_sample(unwinding->unwinder, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);

	if (UNLIKELY(frames.count > unwinding->options.max_stack)) {
		sample_set_ids(sample, PART_FRAMES, frames.items, unwinding->options.max_stack);
		sample_set_truncation(sample, TRUNCATED_DEPTH);
		sample_drop(sample, PART_UNWIND_STATE);
	}
	count_chain(unwinding, sample);
}

static NEVER_INLINE struct error *take_slowly(struct unwinding *unwinding, struct item *item)
{
	struct sample *sample = item->sample;

	if (unwinding->machine->has_runtimes)
		runtime_stats_count(&unwinding->runtimes, unwinding->machine, sample);
	if (sample_has(sample, PART_FRAMES))
		complete_chain(unwinding, sample);
	if (!unwinding->options.keeps_stacks) {
		sample_drop(sample, PART_STACK);
		sample_drop(sample, PART_UNWIND_STATE);
	}
	return stage_pass(unwinding->next, item);
}

static struct error *take(void *state, struct item *item)
{
	struct unwinding *unwinding = state;

	if (UNLIKELY(item->kind != ITEM_SAMPLE))
		return stage_pass(unwinding->next, item);
	unwinding->samples++;
	return item->sample->present || unwinding->machine->has_runtimes
		       ? take_slowly(unwinding, item)
		       : stage_pass(unwinding->next, item);
}

static struct error *take_first(void *state, struct item *item)
{
	struct unwinding *unwinding = state;

	return UNLIKELY(walkers_want(unwinding->walkers, item))
		       ? walkers_take(unwinding->walkers, item)
		       : take(state, item);
}

struct stage unwinding_stage(struct unwinding *unwinding)
{
	return (struct stage){ .take = take_first, .state = unwinding };
}

static void report_truncations(const struct chain_stats *stats, struct report *report)
{
	AUTO_FREE char *full =
		stats->full_dump_size < DUMP_SIZE_MAX
			? xasprintf(
				  "the stack dump of %u bytes was full: record with --call-graph dwarf,%d",
				  stats->full_dump_size, DUMP_SIZE_MAX)
			: xstrdup("the stack dump was full, and can be no larger: use frame pointers and -g");
	const char *const reasons[TRUNCATION_KINDS] = {
		[TRUNCATED_DEPTH] =
			"too many frames: raise kernel.perf_event_max_stack, or any --max-stack",
		[TRUNCATED_DUMP_FULL] = full,
		[TRUNCATED_NO_CFI] =
			"the code has neither CFI nor a frame pointer, or its binary or debug file was missing where it was unwound",
		[TRUNCATED_BAD_FRAME] =
			"the CFI gave a caller that cannot be right, or the dump ends at an unused page",
		[TRUNCATED_SIGNAL_STACK] =
			"a handler ran on a signal stack, and a dump of that lacks the interrupted code's callers: use frame pointers and -g",
		[TRUNCATED_OTHER_STACK] =
			"the stack is a coroutine's, or one that the code switched to, and has no more callers",
	};
	AUTO(buffer_release) struct buffer list = {};
	uint64_t total = stats->chains - stats->truncated[NOT_TRUNCATED];

	for (int reason = NOT_TRUNCATED + 1; reason < TRUNCATION_KINDS; reason++)
		if (stats->truncated[reason])
			buffer_printf(&list, "\n  %5.1f%%  %s",
				      notice_percent(stats->truncated[reason], stats->chains),
				      reasons[reason]);
	if (total)
		report_notice(report, "%lu of %lu stacks (%.1f%%) are truncated:%s", total,
			      stats->chains, notice_percent(total, stats->chains),
			      buffer_string(&list));
}

void unwinding_report(const struct unwinding *unwinding, struct report *report)
{
	const struct chain_stats *stats = &unwinding->stats;

	report_truncations(stats, report);
	runtime_stats_report(&unwinding->runtimes, unwinding->samples, report);
	if (stats->callerless > stats->chains / 4)
		report_notice(
			report,
			"%.0f%% of the call chains have no caller, as happens without frame pointers: record with --call-graph dwarf",
			notice_percent(stats->callerless, stats->chains));
}
