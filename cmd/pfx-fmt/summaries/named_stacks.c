#include "named_stacks.h"

#include <wchar.h>

#include "../escape.h"

static void add_name_id(struct stacks *stacks, const char *text, enum frame_kind kind,
			struct buffer *ids)
{
	struct named_stacks *named = (struct named_stacks *)stacks;
	struct buffer *name = &named->scratch;

	name->size = 0;
	if (named->has_kinds)
		add_escaped(name, SYNTAX_PLAIN, bytes_of_string(text ?: "[unknown]"));
	else
		add_frame_name(name, SYNTAX_PLAIN, text);
	buffer_add_char(name, (char)(named->has_kinds ? kind : KIND_LABEL));
	buffer_add_u32(ids, strings_add(&named->names, buffer_bytes(name)));
}

/* "comm-pid/tid", or as much of it as -F asks for. */
static void add_thread(struct stacks *stacks, const struct thread *thread, struct buffer *ids)
{
	const struct catalog *catalog = stacks->printer->catalog;
	AUTO(buffer_release) struct buffer label = {};

	if (stacks->fields & F(HOST))
		add_name_id(stacks, catalog_host(catalog, thread->host)->name, KIND_LABEL, ids);
	if (stacks->fields & F(COMM))
		buffer_add_string(&label, catalog_string(catalog, thread->name));
	if (stacks->fields & F(PID))
		buffer_printf(&label, "%s%d", label.size ? "-" : "", thread->pid);
	if (stacks->fields & F(TID))
		buffer_printf(&label, "%s%d",
			      stacks->fields & F(PID) ? "/"
			      : label.size	      ? "-"
						      : "",
			      thread->tid);
	if (stacks->fields & (F(COMM) | F(PID) | F(TID)))
		add_name_id(stacks, buffer_string(&label), KIND_LABEL, ids);
}

static void add_cut(struct stacks *stacks, struct buffer *ids)
{
	add_name_id(stacks, "[truncated]", KIND_LABEL, ids);
}

static void add_frames(struct stacks *stacks, const frame_list *frames, struct buffer *ids)
{
	for (size_t i = frames->count; i--;) {
		const struct frame *frame = &frames->items[i];
		const struct module *module = site_module(stacks->printer->catalog, frame->site);
		AUTO_FREE char *address =
			frame->name ? NULL : printer_unknown_name(stacks->printer, frame);

		add_name_id(stacks, frame->name ?: address,
			    frame->is_inlined				       ? KIND_INLINED
			    : frame->location->mode == PERF_RECORD_MISC_KERNEL ? KIND_KERNEL
			    : module && module->kind == MODULE_JIT	       ? KIND_JIT
									       : KIND_USER,
			    ids);
	}
}

const struct stack_naming stack_names = { add_thread, add_cut, add_frames };

void named_stacks_release(void *state)
{
	struct named_stacks *named = state;

	stacks_release(&named->stacks);
	strings_release(&named->names);
	vec_release(&named->sorted);
	vec_release(&named->name_by_rank);
	buffer_release(&named->scratch);
}

static int compare_names(const void *a, const void *b, void *names)
{
	struct bytes x = strings_bytes(names, load_u32(a)), y = strings_bytes(names, load_u32(b));

	return memcmp(x.data, y.data, MIN(x.size, y.size)) ?: COMPARE(x.size, y.size);
}

static int compare_stacks(const void *a, const void *b)
{
	struct ids x = ((const struct named_stack *)a)->names,
		   y = ((const struct named_stack *)b)->names;

	return wmemcmp((const wchar_t *)x.items, (const wchar_t *)y.items, MIN(x.count, y.count))
		       ?: COMPARE(x.count, y.count);
}

void named_stacks_sort(struct named_stacks *named)
{
	size_t count = named->names.list.count;
	AUTO_FREE uint32_t *ranks = xcalloc(count + 1, sizeof(*ranks));

	for (size_t id = 1; id <= count; id++)
		vec_push(&named->name_by_rank, id);
	if (count)
		qsort_r(named->name_by_rank.items, count, sizeof(uint32_t), compare_names,
			&named->names);
	for (size_t rank = 0; rank < count; rank++)
		ranks[named->name_by_rank.items[rank]] = rank;
	/* With ranks in place of ids, stacks compare as plain numbers. */
	for (size_t i = 0; i < stacks_count(&named->stacks); i++) {
		struct named_stack *stack = vec_add(&named->sorted);

		stack->names = stacks_get(&named->stacks, i, &stack->weight);
		for (size_t depth = 1; depth < stack->names.count; depth++)
			((uint32_t *)stack->names.items)[depth] = ranks[stack->names.items[depth]];
	}
	vec_sort(&named->sorted, compare_stacks);
}
