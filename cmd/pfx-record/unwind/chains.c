#include "chains.h"

#include "go_stacks.h"
#include "raw/writer.h"

enum { WORD = sizeof(uint64_t) };

/* A sample whose call chain is being written to the end of `out`. */
struct chain {
	const struct event *event;
	const struct raw_record *record;
	struct raw_sample raw;
	struct bytes kernel_part, user_part; /* of the kernel's chain, each with its marker */

	struct stack_walk walk;
	uint64_t abi; /* of the user's registers; PERF_SAMPLE_REGS_ABI_NONE if there are none */
	struct buffer *out;
	size_t out_limit; /* the size of `out` beyond which the record would be too large */
};

static void split_chain(struct chain *chain)
{
	struct bytes all = chain->raw.chain;
	size_t at = 0;

	while (at < all.size && load_u64(all.data + at) != PERF_CONTEXT_USER)
		at += WORD;
	chain->kernel_part = bytes_of(all.data, at);
	chain->user_part = bytes_of(all.data + at, all.size - at);
}

static void prepare_walk(struct chain *chain, struct rules *rules)
{
	const struct sample *sample = &chain->raw.sample;
	struct cursor registers = cursor_of(sample_bytes(sample, PART_USER_REGS), false);

	chain->abi = cursor_u64(&registers);
	chain->walk = rules_begin_walk(rules, chain->raw.pid, sample->time, chain->abi);
	chain->walk.stack.bytes = sample_bytes(sample, PART_STACK);
	if (!stack_walk_load_registers(&chain->walk, cursor_rest(&registers),
				       chain->event->attr.sample_regs_user))
		chain->abi = PERF_SAMPLE_REGS_ABI_NONE;
}

/* The kernel's chain has user frames here only if the program is written in Go. */
static enum truncation add_goroutine_frames(struct chain *chain, uint64_t frame_pointer)
{
	struct cursor user = cursor_of(chain->user_part, false);

	cursor_array(&user, 2, WORD); /* the marker and the leaf */
	struct bytes callers =
		go_stacks_find_callers(&chain->walk, frame_pointer, cursor_rest(&user));

	if (!callers.size || chain->out->size + callers.size > chain->out_limit)
		return TRUNCATED_OTHER_STACK;
	for (size_t at = 0; at < callers.size; at += WORD)
		buffer_add_u64(chain->out, load_u64(callers.data + at) - 1);
	return NOT_TRUNCATED;
}

static enum truncation add_unwound_frames(struct chain *chain, struct stack_tops *tops)
{
	struct stack_walk *walk = &chain->walk;

	/* A task that is in exec or exit has kernel frames, but no stack to copy. */
	if (chain->abi == PERF_SAMPLE_REGS_ABI_NONE ||
	    (chain->kernel_part.size && !walk->stack.bytes.size))
		return NOT_TRUNCATED;
	stack_walk_start(walk, walk->registers.values[walk->target->pc]);
	buffer_add_u64(chain->out, PERF_CONTEXT_USER);
	buffer_add_u64(chain->out, walk->address);
	if (chain->abi != walk->target->abi)
		return TRUNCATED_NO_CFI;
	uint64_t frame_pointer = walk->registers.values[walk->target->fp];

	while (stack_walk_step(walk)) {
		if (chain->out->size + WORD > chain->out_limit)
			return TRUNCATED_DEPTH;
		buffer_add_u64(chain->out, walk->address);
	}
	if (walk->rule->kind == RULE_ROOT && !walk->was_guessed)
		stack_top_note(stack_top_of(tops, chain->raw.tid), walk->stack.bytes,
			       walk->stack.address, walk->registers.values[walk->target->sp]);
	enum truncation verdict = stack_walk_verdict(walk, chain->event->attr.sample_stack_user);

	return verdict == TRUNCATED_OTHER_STACK ? add_goroutine_frames(chain, frame_pointer)
						: verdict;
}

/*
 * Starts the walk at the first user frame of the kernel's chain. With a precise event on x86-64 the
 * registers are a few instructions older than that, and serve only if the frame has kept its shape.
 */
static bool start_at_leaf(struct stack_walk *walk, uint64_t leaf)
{
	enum { SKID_MAX = 512 };
	uint64_t pc = walk->registers.values[walk->target->pc];

	stack_walk_start(walk, pc);
	if (LIKELY(pc == leaf))
		return true;
	struct unwind_value cfa = walk->rule->cfa;

	stack_walk_start(walk, leaf);
	return leaf - pc + SKID_MAX <= 2 * (uint64_t)SKID_MAX && !cfa.operations &&
	       cfa.target == walk->rule->cfa.target && cfa.offset == walk->rule->cfa.offset;
}

/*
 * Whether the kernel's chain may have the leaf's caller although the CFI shows no frame record.
 * Since Linux 6.12, x86-64 adds it while a uprobe is handled at the start of a function. On arm64,
 * some compilers describe a prologue only at its end. Anywhere else, the same address is recursion.
 */
static bool may_have_caller(const struct chain *chain)
{
	bool may_be_in_probe =
		chain->event->attr.type == PERF_TYPE_TRACEPOINT ||
		(chain->record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;

	return chain->walk.target == &unwind_arm64 ||
	       (may_be_in_probe && chain->walk.rule->starts_function);
}

static bool is_frameless(const struct stack_walk *walk)
{
	return walk->rule->kind == RULE_STEP &&
	       !unwind_has_frame_record(walk->target, walk->rule, &walk->registers);
}

/*
 * A chain of frame pointers gives the callers of the functions that have frame records. This adds
 * the callers of the innermost ones that have none, which belong before `next`.
 */
static void add_skipped_callers(struct chain *chain, uint64_t next)
{
	struct stack_walk *walk = &chain->walk;
	size_t start = chain->out->size;

	if (!is_frameless(walk))
		return;
	uint64_t known_caller = may_have_caller(chain) ? next : 0;
	const uint64_t *return_address = &walk->registers.values[walk->target->pc];

	while (is_frameless(walk) && chain->out->size + WORD <= chain->out_limit &&
	       stack_walk_step(walk) && *return_address != known_caller) {
		buffer_add_u64(chain->out, *return_address);
		known_caller = 0;
	}
	/* Where a program has no frame pointers at all, a few callers would only hide that. */
	if ((walk->rule->kind != RULE_STEP || is_frameless(walk)) &&
	    !walk->find_rule(walk->context, next - 1))
		chain->out->size = start;
}

/*
 * Where code uses the frame pointer as an ordinary register, the kernel takes whatever it points
 * to for a return address. That is the program's data, so only a 0 is left in its place.
 */
static void add_kernels_callers(struct chain *chain, const struct rules *rules,
				struct bytes callers)
{
	size_t start = chain->out->size;

	buffer_add_bytes(chain->out, callers);
	for (size_t at = 0; at < callers.size; at += WORD)
		if (!rules_has_code_at(rules, load_u64(callers.data + at) - 1))
			memset(chain->out->data + start + at, 0, WORD);
}

/* Returns the flags for the record, which are none if the chain is as long as the kernel's. */
static uint16_t add_frame_pointer_frames(struct chain *chain, const struct rules *rules)
{
	struct cursor user = cursor_of(chain->user_part, false);
	struct bytes marker_and_leaf = cursor_array(&user, 2, WORD), callers = cursor_rest(&user);

	buffer_add_bytes(chain->out, marker_and_leaf);
	size_t size_without = chain->out->size;

	chain->out_limit -= callers.size;
	if (marker_and_leaf.size && chain->abi == chain->walk.target->abi &&
	    start_at_leaf(&chain->walk, load_u64(marker_and_leaf.data + WORD)))
		add_skipped_callers(chain, callers.size ? load_u64(callers.data) : 0);
	bool has_grown = chain->out->size > size_without;

	add_kernels_callers(chain, rules, callers);
	if (!has_grown)
		return 0;
	/* Readers can no longer tell by its length whether the kernel stopped at its limit. */
	size_t frames = chain->raw.chain.size / WORD - 1 - !!chain->kernel_part.size;

	return raw_misc_of_truncation(frames == event_chain_limit(chain->event) ? TRUNCATED_DEPTH
										: NOT_TRUNCATED);
}

static void add_wanted_registers(const struct chain *chain, uint64_t wanted)
{
	struct cursor values = cursor_of(sample_bytes(&chain->raw.sample, PART_USER_REGS), false);

	if (!wanted)
		return;
	buffer_add_u64(chain->out, cursor_u64(&values)); /* the ABI */
	for (uint64_t left = chain->event->attr.sample_regs_user; left && cursor_left(&values);
	     left &= left - 1) {
		uint64_t value = cursor_u64(&values);

		if (wanted & left & -left)
			buffer_add_u64(chain->out, value);
	}
}

static struct bytes between(const uint8_t *start, const uint8_t *end)
{
	return bytes_of(start, end - start);
}

static void rewrite_sample(const struct selector *selector, struct rules *rules,
			   struct stack_tops *tops, const struct raw_record *record,
			   struct buffer *out)
{
	struct chain chain; /* too large to be zeroed for each sample */

	chain.event = &selector->event;
	chain.record = record;
	chain.out = out;
	if (!raw_parse_sample(chain.event, record, NULL, &chain.raw))
		return;
	split_chain(&chain);
	prepare_walk(&chain, rules);

	/* The fields that stay as they are: before the chain, after it, and after the dump. */
	struct bytes old = chain.raw.chain, registers = chain.raw.sample.parts[PART_USER_REGS];
	const uint8_t *dump = registers.data + registers.size;
	size_t dump_size = load_u64(dump) ? WORD + load_u64(dump) + WORD : WORD;
	struct bytes head = between(record->whole.data, old.data);
	struct bytes middle = between(old.data + old.size, registers.data);
	struct bytes tail = between(dump + dump_size, record->whole.data + record->whole.size);
	size_t start = out->size;

	chain.out_limit = start + RAW_RECORD_MAX - middle.size - registers.size - tail.size;
	buffer_add_bytes(out, head);
	buffer_add_bytes(out, chain.kernel_part);
	uint16_t misc = record->misc |
			(selector->unwinding == UNWIND_WHOLE_STACK
				 ? RAW_MISC_UNWOUND |
					   raw_misc_of_truncation(add_unwound_frames(&chain, tops))
				 : add_frame_pointer_frames(&chain, rules));
	uint64_t length = (out->size - start - head.size) / WORD;

	memcpy(out->data + start + head.size - WORD, &length, WORD);
	memcpy(out->data + start + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
	buffer_add_bytes(out, middle);
	add_wanted_registers(&chain, selector->wanted_registers);
	buffer_add_bytes(out, tail);
	raw_end(out, start);
}

void chains_complete(const struct recording *recording, struct rules *rules,
		     struct stack_tops *tops, struct bytes records, struct buffer *out)
{
	for (struct raw_record record; raw_take_record(&records, &record);) {
		const struct selector *selector = recording_unwound_selector(recording, &record);

		if (selector)
			rewrite_sample(selector, rules, tops, &record, out);
		else
			buffer_add_bytes(out, record.whole);
	}
}
