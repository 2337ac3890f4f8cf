#include "decode/samples.h"

#include "decode/host.h"
#include "event/tracepoint.h"
#include "machine/id_table.h"
#include "machine/locate.h"
#include "raw/layout.h"

enum { USER = PERF_RECORD_MISC_USER, KERNEL = PERF_RECORD_MISC_KERNEL };

enum frame_role { ROLE_UNKNOWN, ROLE_KERNEL, ROLE_INTERRUPT_ENTRY, ROLE_OTHER };

/* What is worked out once for each event. */
struct event_plan {
	struct usual_layout layout;
	bool has_other_addresses;	/* for locate_other_parts() */
	struct tracepoint *code_format; /* if the payload may hold kernel addresses; or NULL */
};

struct sample_decoder {
	struct machine *machine;
	VEC(struct event_plan) plans;  /* by event id */
	ID_TABLE(uint8_t) frame_roles; /* by location */
	/* By the low bits of the kernel's ids, which are consecutive. It saves hashing them. */
	struct recent_id {
		uint64_t id, event;
	} recent_ids[256];

	/* The last sample, and the storage of its parts. */
	struct raw_sample raw;
	uint64_t misc;
	u32_vec locations[LOCATION_PARTS];
	struct buffer scratch; /* for the parts whose byte order had to change */

	u64_vec addresses; /* those that wait for locate_addresses() */
};

struct sample_decoder *sample_decoder_create(struct machine *machine)
{
	struct sample_decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->machine = machine;
	return decoder;
}

static void forget_plans(struct sample_decoder *decoder)
{
	vec_each(plan, &decoder->plans)
		tracepoint_destroy(plan->code_format);
	vec_release(&decoder->plans);
}

void sample_decoder_destroy(struct sample_decoder *decoder)
{
	if (!decoder)
		return;
	forget_plans(decoder);
	id_table_release(&decoder->frame_roles);
	buffer_release(&decoder->scratch);
	vec_release(&decoder->addresses);
	for (int part = 0; part < LOCATION_PARTS; part++)
		vec_release(&decoder->locations[part]);
	free(decoder);
}

void sample_decoder_learn_events(struct sample_decoder *decoder)
{
	const struct catalog *catalog = &decoder->machine->catalog;

	forget_plans(decoder);
	memset(decoder->recent_ids, 0, sizeof(decoder->recent_ids));
	for (uint32_t id = 1; id < catalog_event_end(catalog); id++) {
		const struct event *event = catalog_event(catalog, id);
		struct event_plan *plan = vec_slot(&decoder->plans, id);

		plan->layout = raw_usual_layout(event);
		if (tracepoint_may_have_code(event))
			plan->code_format = catalog_parse_tracepoint(catalog, event);
		plan->has_other_addresses =
			event_samples(event, PERF_SAMPLE_ADDR | PERF_SAMPLE_BRANCH_STACK) ||
			(plan->code_format && event_samples(event, PERF_SAMPLE_RAW));
	}
}

static u32_vec *begin_part(struct sample_decoder *decoder, enum sample_part part, size_t room)
{
	u32_vec *ids = &decoder->locations[part];

	ids->count = 0;
	vec_reserve(ids, room);
	return ids;
}

static void end_part(struct sample_decoder *decoder, enum sample_part part)
{
	sample_set_ids(&decoder->raw.sample, part, decoder->locations[part].items,
		       decoder->locations[part].count);
}

static unsigned mode_of_marker(uint64_t marker)
{
	return marker == PERF_CONTEXT_USER     ? USER
	       : marker == PERF_CONTEXT_KERNEL ? KERNEL
	       : marker == PERF_CONTEXT_HV     ? PERF_RECORD_MISC_HYPERVISOR
					       : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

/* Locates the first addresses of `callers`, for as long as the cache has them. Returns how many. */
static inline size_t locate_cached(struct location_cache cache, const struct process *context,
				   unsigned kind, struct bytes callers, uint32_t *out)
{
	const uint64_t tag = location_tag(context, kind);
	size_t done = 0;

	for (; done < callers.size / sizeof(uint64_t); done++) {
		uint64_t address = load_u64(callers.data + done * sizeof(address));

		if (address >= PERF_CONTEXT_MAX ||
		    !find_cached_location(cache, address, tag, &out[done]))
			break;
	}
	return done;
}

/*
 * Turns a call chain into frames. Returns true if the chain can be rebuilt from the frames, so that
 * it need not be kept as well.
 */
static bool add_chain(struct machine *machine, struct process *process, struct bytes chain,
		      bool is_unwound, u32_vec *frames)
{
	const struct process *context = process;
	uint32_t *out = frames->items;
	unsigned mode = USER, kind = 0, caller_kind = SITE_RETURN;
	bool is_plain = !chain.size || load_u64(chain.data) >= PERF_CONTEXT_MAX;

	for (size_t at = 0; at < chain.size; at += sizeof(uint64_t)) {
		uint64_t address = load_u64(chain.data + at);

		if (LIKELY(address < PERF_CONTEXT_MAX)) {
			*out++ = machine_locate(machine, context, mode, address, kind);
			kind = caller_kind;
			size_t next = at + sizeof(address);
			size_t count =
				context ? locate_cached(
						  *machine_cache(machine, mode), context, kind,
						  bytes_of(chain.data + next, chain.size - next),
						  out)
					: 0;

			out += count;
			at += count * sizeof(address);
			continue;
		}
		is_plain &= !at || (kind && mode != mode_of_marker(address));
		mode = mode_of_marker(address);
		if (!mode) /* a guest's or a damaged chain, of which perf shows nothing */
			return false;
		context = machine_context(machine, process, mode);
		/* The first address after a marker is not a return address. */
		kind = is_unwound && mode == USER ? SITE_UNWOUND : 0;
		caller_kind = kind ?: SITE_RETURN;
	}
	frames->count = out - frames->items;
	return is_plain && (kind || !chain.size);
}

static NEVER_INLINE enum frame_role find_role(const struct catalog *catalog, uint32_t id)
{
	const struct location *location = catalog_location(catalog, id);

	if (location->mode != KERNEL)
		return ROLE_OTHER;
	return site_is_interrupt_entry(catalog, catalog_site(catalog, location->site))
		       ? ROLE_INTERRUPT_ENTRY
		       : ROLE_KERNEL;
}

/* Locates anew each frame that was interrupted, which the recording's own names can reveal. */
static void locate_interrupted(struct sample_decoder *decoder, const struct process *kernel,
			       u32_vec *frames)
{
	struct machine *machine = decoder->machine;
	bool is_interrupted = false;

	vec_each(frame, frames) {
		uint8_t *slot = id_table_slot(&decoder->frame_roles, &machine->catalog, *frame);
		uint8_t role = *slot = *slot ?: find_role(&machine->catalog, *frame);

		if (role == ROLE_OTHER)
			return;
		if (UNLIKELY(is_interrupted)) {
			uint64_t address = catalog_location(&machine->catalog, *frame)->address;

			*frame = machine_locate(machine, kernel, KERNEL, address, 0);
			role = find_role(&machine->catalog, *frame);
		}
		is_interrupted = role == ROLE_INTERRUPT_ENTRY;
	}
}

/*
 * With --call-graph lbr, the user's callers are in the branch stack. The innermost frame stays that
 * of the chain, since the target of the last call is only a function's entry or a PLT stub.
 */
static void replace_user_callers(struct sample_decoder *decoder, struct process *process,
				 u32_vec *frames)
{
	struct machine *machine = decoder->machine;
	const struct sample *sample = &decoder->raw.sample;
	size_t kernel_frames = 0;

	while (kernel_frames < frames->count &&
	       catalog_location(&machine->catalog, frames->items[kernel_frames])->mode != USER)
		kernel_frames++;
	if (kernel_frames == frames->count || !sample_branch_count(sample))
		return;
	frames->count = kernel_frames + 1;
	for (size_t i = 0; i < sample_branch_count(sample); i++)
		vec_push(frames,
			 machine_locate(machine, process, USER, sample_branch(sample, i).from, 0));
}

static NEVER_INLINE void locate_frames(struct sample_decoder *decoder, const struct event *event,
				       struct process *process, uint16_t misc)
{
	struct bytes chain = decoder->raw.chain;
	struct sample *sample = &decoder->raw.sample;
	u32_vec *frames = begin_part(decoder, PART_FRAMES, chain.size / sizeof(uint64_t) + 1);
	bool is_plain =
		add_chain(decoder->machine, process, chain, misc & RAW_MISC_UNWOUND, frames);
	unsigned stated = (misc & RAW_MISC_TRUNCATION) >> RAW_MISC_TRUNCATION_SHIFT;
	const struct process *kernel = machine_kernel(decoder->machine, process->host);

	if (!code_names_are_empty(&kernel->code.names))
		locate_interrupted(decoder, kernel, frames);
	if (stated)
		sample_set_truncation(sample, MIN(stated, TRUNCATION_KINDS) - 1);
	else if (UNLIKELY(frames->count == event_chain_limit(event)))
		sample_set_truncation(sample, TRUNCATED_DEPTH);
	if (UNLIKELY(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)) {
		replace_user_callers(decoder, process, frames);
		is_plain = false;
	}
	if (!is_plain)
		sample_set(sample, PART_RAW_CHAIN, chain);
	end_part(decoder, PART_FRAMES);
}

static void locate_addresses(struct sample_decoder *decoder, enum sample_part part,
			     struct process *process, unsigned mode)
{
	u32_vec *ids = begin_part(decoder, part, 1);

	vec_each(address, &decoder->addresses)
		vec_push(ids, machine_locate_anywhere(decoder->machine, process, mode, *address));
	decoder->addresses.count = 0;
	end_part(decoder, part);
}

static NEVER_INLINE void locate_other_parts(struct sample_decoder *decoder,
					    const struct event *event, struct process *process,
					    unsigned mode)
{
	const struct sample *sample = &decoder->raw.sample;
	const struct tracepoint *format = decoder->plans.items[sample->event].code_format;

	if (sample_has(sample, PART_ADDRESS) && event_address_is_location(event)) {
		vec_push(&decoder->addresses, sample_number(sample, PART_ADDRESS));
		locate_addresses(decoder, PART_ADDRESS_LOCATION, process, mode);
	}
	if (sample_has(sample, PART_BRANCHES)) {
		for (size_t i = 0; i < sample_branch_count(sample); i++) {
			vec_push(&decoder->addresses, sample_branch(sample, i).from);
			vec_push(&decoder->addresses, sample_branch(sample, i).to);
		}
		locate_addresses(decoder, PART_BRANCH_LOCATIONS, process, mode);
	}
	if (format && format->has_code) {
		tracepoint_add_code(format, sample_bytes(sample, PART_PAYLOAD),
				    &decoder->addresses);
		locate_addresses(decoder, PART_TRACE_LOCATIONS, process, KERNEL);
	}
}

/* False if the payload is too short. */
static NEVER_INLINE bool unpack_off_cpu(struct sample_decoder *decoder,
					const struct raw_record *record)
{
	struct raw_sample *raw = &decoder->raw;

	if (!raw_unpack_off_cpu(record, &decoder->scratch, raw))
		return false;
	/* In the long waits that perf 7.3's BPF program reports, pid and tid are swapped. */
	if (raw->pid != raw->tid && machine_find_process(decoder->machine, RAW_HOST, raw->tid) &&
	    !machine_find_process(decoder->machine, RAW_HOST, raw->pid)) {
		int32_t pid = raw->tid;

		raw->tid = raw->pid;
		raw->pid = pid;
	}
	return true;
}

/* Completes the sample that has been parsed, all but its call chain. Returns its process. */
static ALWAYS_INLINE struct process *locate_sample(struct sample_decoder *decoder,
						   uint32_t event_id, unsigned misc)
{
	struct machine *machine = decoder->machine;
	struct raw_sample *raw = &decoder->raw;
	struct sample *sample = &raw->sample;
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct task *task = machine_task(machine, RAW_HOST, raw->pid, raw->tid);
	struct process *process = task->process;

	if (UNLIKELY(process->has_stale_mappings) && mode == USER)
		machine_saw_user_code(machine, process);
	sample->event = event_id;
	sample->thread = LIKELY(task->thread) ? task->thread : machine_thread(machine, task);
	sample->location =
		machine_locate(machine, machine_context(machine, process, mode), mode, raw->ip, 0);
	misc &= ~(RAW_MISC_UNWOUND | RAW_MISC_TRUNCATION);
	if (misc != mode) {
		decoder->misc = misc;
		sample_set(sample, PART_MISC, bytes_of(&decoder->misc, sizeof(decoder->misc)));
	}
	if (decoder->plans.items[event_id].has_other_addresses)
		locate_other_parts(decoder, catalog_event(&machine->catalog, event_id), process,
				   mode);
	return process;
}

struct sample *decode_sample(struct sample_decoder *decoder, uint32_t event_id,
			     const struct raw_record *record)
{
	const struct event *event = catalog_event(&decoder->machine->catalog, event_id);
	unsigned misc = record->misc;

	if (UNLIKELY(!raw_parse_sample(event, record, &decoder->scratch, &decoder->raw)))
		return NULL;
	if (UNLIKELY(event_is_off_cpu(event))) {
		if (!unpack_off_cpu(decoder, record))
			return NULL;
		misc = USER; /* the record may have the mode of the BPF program that wrote it */
	}
	struct process *process = locate_sample(decoder, event_id, misc);

	if (event_samples(event, PERF_SAMPLE_CALLCHAIN) || decoder->raw.chain.size)
		locate_frames(decoder, event, process, record->misc);
	return &decoder->raw.sample;
}

/* The event of a sample, or 0 if the quick way cannot tell. */
static inline uint64_t find_usual_event(struct sample_decoder *decoder,
					const struct raw_header *header, struct bytes record)
{
	/* No event has id 0, so a single event makes two plans. */
	if (decoder->plans.count <= 2)
		return decoder->plans.count == 2;
	/* All of a recording's events have their ids at the same offset. */
	size_t id_at = decoder->plans.items[1].layout.id_at;
	uint64_t id =
		id_at && id_at + sizeof(id) <= record.size ? load_u64(record.data + id_at) : 0;
	struct recent_id *recent = &decoder->recent_ids[id % COUNT_OF(decoder->recent_ids)];

	if (UNLIKELY(recent->id != id)) {
		uint64_t event = id ? map_get(&header->event_by_id, id, 0) : 0;

		*recent = (struct recent_id){ id, event < decoder->plans.count ? event : 0 };
	}
	return recent->event;
}

ALWAYS_INLINE struct sample *decode_usual_sample(struct sample_decoder *decoder,
						 const struct raw_header *header,
						 struct bytes record)
{
	uint32_t event_id = find_usual_event(decoder, header, record);
	uint16_t misc = load_u32(record.data + offsetof(struct perf_event_header, misc));

	if (UNLIKELY(!event_id ||
		     (misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL))
		return NULL;
	const struct event *event = catalog_event(&decoder->machine->catalog, event_id);

	if (UNLIKELY(!raw_parse_usual_sample(event, &decoder->plans.items[event_id].layout, record,
					     &decoder->raw)))
		return NULL;
	struct process *process = locate_sample(decoder, event_id, misc);

	if (event_samples(event, PERF_SAMPLE_CALLCHAIN))
		locate_frames(decoder, event, process, misc);
	return &decoder->raw.sample;
}
