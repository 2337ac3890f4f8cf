#include "plan.h"

#include "event/registers.h"
#include "os/file.h"
#include "parse.h"
#include "symtab/elf.h"
#include "wall_clock.h"

#define TRACED_FIELDS (PERF_SAMPLE_RAW | PERF_SAMPLE_CPU)
#define NOT_PFX                                                                                    \
	"COMM != \"pfx-record\" && COMM != \"pfx-decode\" && COMM != \"pfx-filter\" && "           \
	"COMM != \"pfx-symbolize\" && COMM != \"pfx-fmt\" && COMM != \"pfx-unwind\""

static struct error *add_request(const struct settings *settings,
				 const struct event_request *request, struct selectors *selectors)
{
	size_t first = selectors->list.count, filtered = 0;

	TRY(parse_events(request->text, settings, selectors));
	for (size_t i = first; i < selectors->list.count; i++) {
		struct selector *selector = &selectors->list.items[i];

		/* Some PMUs have filters of their own, for addresses. */
		if (selector->event.attr.type != PERF_TYPE_TRACEPOINT &&
		    selector->event.attr.type < PERF_TYPE_MAX)
			continue;
		filtered++;
		vec_each(filter, &request->filters)
			selector_add_filter(selector, *filter);
	}
	if (request->filters.count && !filtered)
		return error_usage("--filter: '%s' is no tracepoint or probe, so it has no fields",
				   request->text);
	return NULL;
}

static struct error *exclude_pfx(struct selectors *selectors)
{
	bool has_tracepoints = false;

	vec_each(selector, &selectors->list) {
		if (selector->event.attr.type == PERF_TYPE_TRACEPOINT) {
			selector_add_filter(selector, NOT_PFX);
			has_tracepoints = true;
		}
	}
	return has_tracepoints
		       ? NULL
		       : error_usage("--exclude-perf works on tracepoints, and there are none");
}

/* One cgroup is for all events. Several go to the events in their order. */
static struct error *assign_cgroups(const struct settings *settings, struct selectors *selectors)
{
	const string_vec *cgroups = &settings->cgroups;

	if (cgroups->count > 1 && cgroups->count != selectors->list.count)
		return error_usage("-G: name one cgroup, or one for each of the %zu events",
				   selectors->list.count);
	for (size_t i = 0; cgroups->count && i < selectors->list.count; i++)
		selectors->list.items[i].cgroup = cgroups->items[cgroups->count > 1 ? i : 0];
	return NULL;
}

/*
 * Lowers the rate of -F, or the default one, to the kernel's maximum. Events with a period have no
 * rate, and a freq= term is taken as it is.
 */
static void limit_frequency(struct selectors *selectors, struct report *report)
{
	uint64_t highest = kernel_setting("perf_event_max_sample_rate", INT64_MAX), wanted = 0;

	vec_each(selector, &selectors->list) {
		struct perf_event_attr *attr = &selector->event.attr;

		if (attr->freq && !selector->terms.frequency && attr->sample_freq > highest) {
			wanted = attr->sample_freq;
			attr->sample_freq = highest;
		}
	}
	if (wanted)
		report_notice(
			report,
			"sampling at %lu Hz, the maximum rate, and not at %lu: raise kernel.perf_event_max_sample_rate",
			highest, wanted);
}

static void set_rate(struct selector *selector, const struct settings *settings)
{
	struct perf_event_attr *attr = &selector->event.attr;
	const struct event_terms *terms = &selector->terms;
	uint64_t frequency = settings->frequency ?: USUAL_FREQUENCY;
	uint64_t period = settings->period ?: settings->frequency ? 0 : attr->sample_period;

	if (terms->frequency || (terms->period && !(terms->is_period_weak && settings->period))) {
		period = terms->period;
		frequency = terms->frequency;
	}
	attr->freq = !period;
	attr->sample_period = period ?: frequency;
	/* A software event that is asked for its period takes a sample every time. */
	if (attr->freq || (period == 1 && event_samples(&selector->event, PERF_SAMPLE_RAW)))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static struct chain_choice choose_chain(const struct event_terms *terms, struct chain_choice chain)
{
	if (terms->has_method || terms->chain.max_frames)
		chain = (struct chain_choice){ terms->has_method ? terms->chain.method
								 : CHAIN_FRAME_POINTERS,
					       chain.dump_size, terms->chain.max_frames };
	chain.dump_size = terms->chain.dump_size ?: chain.dump_size ?: USUAL_DUMP_SIZE;
	return chain;
}

static void set_dump(struct selector *selector, const struct settings *settings,
		     struct chain_choice chain)
{
	struct perf_event_attr *attr = &selector->event.attr;
	/* bp, sp and ip; or x29, lr, sp and pc */
	uint64_t frame_registers = architecture_of(NULL) == ARCH_X86 ? 0x7ULL << 6 : 0xfULL << 29;
	bool is_whole = chain.method == CHAIN_DWARF;

	selector->unwinding = !is_whole		       ? UNWIND_LEAF
			      : settings->keeps_stacks ? UNWIND_NOTHING
						       : UNWIND_WHOLE_STACK;
	selector->wanted_registers = attr->sample_regs_user;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user |=
		is_whole ? all_registers() | native_vector_length_mask() : frame_registers;
	attr->sample_stack_user = is_whole ? chain.dump_size : LEAF_DUMP_SIZE;
}

/* Whether to have the kernel follow frame pointers beside a dump; see unwind/go_stacks.h. */
static bool joins_go_stacks(const struct settings *settings)
{
	AUTO_FREE char *path = settings->pids.count
				       ? xasprintf("/proc/%u/exe", settings->pids.items[0])
			       : settings->command.count ? find_program(settings->command.items[0])
							 : NULL;
	AUTO_ELF struct elf_file *file = path ? elf_file_open(path) : NULL;

	return !settings->keeps_stacks && file && elf_file_is_go(file);
}

static struct error *set_chain(struct selector *selector, const struct settings *settings)
{
	struct perf_event_attr *attr = &selector->event.attr;
	struct chain_choice chain = choose_chain(&selector->terms, settings->chain);

	if (chain.method == CHAIN_NONE)
		return NULL;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = chain.max_frames;
	attr->exclude_callchain_kernel = settings->user_chains;
	attr->exclude_callchain_user = settings->kernel_chains ||
				       (chain.method == CHAIN_DWARF && !joins_go_stacks(settings));
	if (chain.method != CHAIN_LBR && !settings->kernel_chains)
		set_dump(selector, settings, chain);
	if (chain.method != CHAIN_LBR)
		return NULL;
	if (attr->branch_sample_type)
		return error_usage(
			"the branch stack holds either branches or an lbr call chain: choose one");
	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
				   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
				   PERF_SAMPLE_BRANCH_HW_INDEX;
	return NULL;
}

static bool decide(enum choice choice, bool otherwise)
{
	return choice == UNSAID ? otherwise : choice == YES;
}

/* What the event that follows tasks has in common with the others. */
static void set_basics(struct selector *selector, const struct settings *settings)
{
	struct perf_event_attr *attr = &selector->event.attr;

	attr->size = selector->event.attr_words[ATTR_CONFIG3]
			     ? (ATTR_CONFIG3 + 1) * sizeof(uint64_t)
			     : PERF_ATTR_SIZE_VER7;
	attr->sample_type |=
		PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		(decide(selector->terms.time, true) ? PERF_SAMPLE_TIME : 0) |
		(settings_target_cpus(settings) ? PERF_SAMPLE_CPU
						: settings->sample_type & PERF_SAMPLE_CPU);
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->sample_id_all = attr->use_clockid = true;
	attr->clockid = settings->clock;
	attr->inherit =
		decide(selector->terms.inherit, !settings->no_inherit && !settings->tids.count);
}

static void set_fields(struct selector *selector, const struct settings *settings)
{
	struct perf_event_attr *attr = &selector->event.attr;

	attr->sample_type |= settings->sample_type;
	if (attr->type == PERF_TYPE_TRACEPOINT ||
	    event_is_software(&selector->event, PERF_COUNT_SW_BPF_OUTPUT))
		attr->sample_type |= TRACED_FIELDS;
	if (event_samples(&selector->event, PERF_SAMPLE_WEIGHT) &&
	    architecture_of(NULL) == ARCH_X86)
		attr->sample_type ^= PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;
	if (decide(selector->terms.branches, settings->branch_type)) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = settings->branch_type | selector->terms.branch_type;
	}
	attr->sample_regs_user = settings->user_registers;
	attr->sample_regs_intr = settings->interrupt_registers;
	attr->sample_type |= (attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0) |
			     (attr->sample_regs_intr ? PERF_SAMPLE_REGS_INTR : 0);
	if (settings->all_user || settings->all_kernel) {
		attr->exclude_kernel = settings->all_user;
		attr->exclude_user = settings->all_kernel;
	}
	attr->write_backward = decide(selector->terms.overwrite, settings->overwrites);
	attr->precise_ip = selector->wants_most_precise ? MOST_PRECISE : attr->precise_ip;
}

/* With :S the leader's samples read the whole group, and the others take none of their own. */
static void set_reading(struct selectors *selectors, struct selector *selector,
			const struct settings *settings)
{
	const struct selector *leader = &selectors->list.items[selector->leader];
	struct perf_event_attr *attr = &selector->event.attr;

	if (selector->reads_counters)
		attr->sample_type |= PERF_SAMPLE_READ;
	if (selector->reads_counters && (leader->event.group_size || leader->split_group))
		attr->read_format |= PERF_FORMAT_GROUP;
	/* Readers assume that an inherited counter counts each thread separately. */
	if (selector->reads_counters && settings_target_cpus(settings))
		attr->inherit = false;
	if (selector == leader || !leader->reads_counters)
		return;
	if (!selector->terms.period && !selector->terms.frequency)
		attr->freq = attr->sample_period = 0;
	attr->write_backward = decide(selector->terms.overwrite, false);
	attr->sample_type = leader->event.attr.sample_type;
	attr->sample_regs_user = leader->event.attr.sample_regs_user;
	attr->sample_stack_user = leader->event.attr.sample_stack_user;
	selector->unwinding = leader->unwinding;
	selector->wanted_registers = leader->wanted_registers;
}

/* An event can report tasks and mappings only if it sees all that the others do. */
static bool needs_own_tracker(const struct selectors *selectors, const struct selector *candidate,
			      const struct settings *settings)
{
	vec_each(selector, &selectors->list) {
		/* Before Linux 6.12, an event with :S falls back to not being inherited. */
		bool may_go_further = candidate->reads_counters && selector->leader;

		if (selector->has_own_cpus || (selector->event.attr.inherit && may_go_further))
			return true;
	}
	return settings_target_cpus(settings) || settings->cpus.count || settings->delay ||
	       settings->control || !candidate->event.attr.inherit || settings->tids.count ||
	       candidate->event.attr.write_backward ||
	       !event_samples(&candidate->event, PERF_SAMPLE_TIME) ||
	       event_is_software(&candidate->event, PERF_COUNT_SW_BPF_OUTPUT) ||
	       (candidate->event.attr.type >= PERF_TYPE_MAX);
}

static struct selector *add_dummy(struct selectors *selectors, const struct settings *settings,
				  bool inherits)
{
	struct selector *dummy = selectors_add(selectors, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	dummy->is_internal = true;
	dummy->event.name = xstrdup("dummy:u");
	dummy->event.attr.sample_period = 1;
	dummy->event.attr.exclude_kernel = dummy->event.attr.exclude_hv = true;
	set_basics(dummy, settings);
	dummy->event.attr.inherit = inherits;
	return dummy;
}

/* See wall_clock.h. It starts with the events of waits, and follows the same tasks. */
static void add_carrier(struct selectors *selectors, const struct settings *settings)
{
	struct selector *carrier =
		add_dummy(selectors, settings, vec_last(&selectors->list).event.attr.inherit);

	carrier->is_internal = false;
	carrier->is_of_wall_clock = true;
	carrier->event.attr.context_switch = true;
}

/*
 * Any thread can change the mappings of its process, so the tracker follows them all, even those
 * that are not sampled. Their context switches are not wanted.
 */
static void set_tracking(struct selectors *selectors, const struct settings *settings)
{
	/* With --off-cpu the first event may be paused, and then it would report nothing. */
	size_t candidate = settings->off_cpu ? wall_clock_selector(selectors, THREAD_PREEMPTED) : 0;
	struct selector *tracker = &selectors->list.items[candidate];
	bool inherits = false;

	vec_each(selector, &selectors->list)
		inherits |= selector->event.attr.inherit;
	bool sees_more = !settings_target_cpus(settings) && (!inherits || settings->tids.count);

	if (sees_more && settings->switches)
		add_dummy(selectors, settings, inherits)->event.attr.context_switch = true;
	if (needs_own_tracker(selectors, &selectors->list.items[candidate], settings))
		tracker = add_dummy(selectors, settings, inherits || sees_more);
	struct perf_event_attr *attr = &tracker->event.attr;

	attr_set_flag(attr, ATTR_BUILD_ID, true);
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = true;
	attr->mmap_data = selectors_need_data_mappings(selectors);
	attr->cgroup = !!(settings->sample_type & PERF_SAMPLE_CGROUP);
	attr->context_switch = settings->switches && !sees_more;
	attr_set_flag(attr, ATTR_INHERIT_THREAD, sees_more && !inherits);
	attr->namespaces = settings->namespaces;
}

struct error *plan_events(const struct settings *settings, struct report *report,
			  struct selectors *selectors)
{
	if (!settings->events.count && !settings->off_cpu)
		TRY(parse_events("cycles:P", settings, selectors));
	vec_each(request, &settings->events)
		TRY(add_request(settings, request, selectors));
	if (settings->off_cpu)
		wall_clock_add_events(settings, selectors);
	if (selectors->list.count >= EVENTS_MAX)
		return error_usage("more than the limit of %d events", EVENTS_MAX - 1);
	if (settings->excludes_pfx)
		TRY(exclude_pfx(selectors));
	TRY(assign_cgroups(settings, selectors));
	selectors_count_groups(selectors);
	vec_each(selector, &selectors->list) {
		set_basics(selector, settings);
		set_fields(selector, settings);
		set_rate(selector, settings);
		TRY(set_chain(selector, settings));
		set_reading(selectors, selector, settings);
	}
	wall_clock_set_fields(selectors);
	limit_frequency(selectors, report);
	if (settings->off_cpu)
		add_carrier(selectors, settings);
	set_tracking(selectors, settings);
	vec_each(selector, &selectors->list) {
		struct perf_event_attr *attr = &selector->event.attr;

		if (selectors->list.count > 1 || settings_attach(settings) ||
		    selector->reads_counters)
			attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
		attr->disabled = selectors_leads(selectors, selector);
		attr->enable_on_exec = attr->disabled && settings_target_command(settings) &&
				       (!settings->delay || selector->is_internal);
	}
	return NULL;
}
