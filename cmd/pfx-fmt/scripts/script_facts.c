#include "script_facts.h"

#include <traceevent/event-parse.h>

#include "../common/values.h"
#include "../trace/trace_steps.h"
#include "event/registers.h"

struct script_facts {
	struct printer *printer;
	struct stream_writer *writer;
	struct map data_sources; /* that the runner has been told of */
};

struct script_facts *script_facts_create(struct printer *printer, struct stream_writer *writer)
{
	struct script_facts *facts = xcalloc(1, sizeof(*facts));

	*facts = (struct script_facts){ .printer = printer, .writer = writer };
	return facts;
}

void script_facts_destroy(struct script_facts *facts)
{
	map_release(&facts->data_sources);
	free(facts);
}

static void add_fact(struct script_facts *facts, const char *kind, uint32_t event, const char *a,
		     const char *b, const char *c)
{
	AUTO(buffer_release) struct buffer body = {};

	buffer_printf(&body, "%s%c%u%c%s%c%s%c%s%c", kind, 0, event, 0, a ?: "", 0, b ?: "", 0,
		      c ?: "", 0);
	stream_writer_put_private(facts->writer, buffer_bytes(&body));
}

struct walk {
	struct script_facts *facts;
	uint32_t event;
	const char *field; /* the last one that was mentioned */
};

static void add_values(const struct walk *walk, const char *kind,
		       const struct tep_print_flag_sym *list)
{
	for (; list && list->value; list = list->next) {
		AUTO_FREE char *value = xasprintf("%lu", MAX(trace_flag_value(list->value), 0));

		add_fact(walk->facts, kind, walk->event, walk->field, value, list->str);
	}
}

static void add_names(struct walk *walk, const struct tep_print_arg *arg)
{
	switch (arg ? arg->type : TEP_PRINT_NULL) {
	case TEP_PRINT_FIELD:
		walk->field = arg->field.name;
		break;
	case TEP_PRINT_ATOM: /* as in `flags ? __print_flags(...) : "none"` */
		if (walk->field)
			add_fact(walk->facts, "define_flag_value", walk->event, walk->field, "0",
				 arg->atom.atom);
		break;
	case TEP_PRINT_FLAGS:
		add_names(walk, arg->flags.field);
		add_fact(walk->facts, "define_flag_field", walk->event, walk->field,
			 arg->flags.delim, NULL);
		add_values(walk, "define_flag_value", arg->flags.flags);
		break;
	case TEP_PRINT_SYMBOL:
		add_names(walk, arg->symbol.field);
		add_fact(walk->facts, "define_symbolic_field", walk->event, walk->field, NULL,
			 NULL);
		add_values(walk, "define_symbolic_value", arg->symbol.symbols);
		break;
	case TEP_PRINT_TYPE:
		add_names(walk, arg->typecast.item);
		break;
	case TEP_PRINT_OP:
		add_names(walk, arg->op.left);
		add_names(walk, arg->op.right);
		break;
	default:
		break;
	}
}

static void add_register_names(struct script_facts *facts, uint32_t id, const char *key,
			       uint64_t mask)
{
	const struct catalog *catalog = facts->printer->catalog;
	enum architecture architecture = architecture_of(
		catalog_host(catalog, catalog_event(catalog, id)->host)->architecture);
	AUTO(buffer_release) struct buffer names = {};

	for (; mask; mask &= mask - 1)
		buffer_printf(&names, "%s ",
			      register_name(architecture, __builtin_ctzll(mask)) ?: "unknown");
	add_fact(facts, "registers", id, key, buffer_string(&names), NULL);
}

void script_facts_add_event(struct script_facts *facts, uint32_t id)
{
	const struct event *event = catalog_event(facts->printer->catalog, id);
	struct tracepoint *tracepoint = catalog_parse_tracepoint(facts->printer->catalog, event);
	struct walk walk = { .facts = facts, .event = id };

	add_register_names(facts, id, "iregs", event->attr.sample_regs_intr);
	add_register_names(facts, id, "uregs", event->attr.sample_regs_user);
	if (tracepoint && tracepoint->can_print)
		for (const struct tep_print_arg *arg = tracepoint->parsed->print_fmt.args; arg;
		     arg = arg->next)
			add_names(&walk, arg);
	tracepoint_destroy(tracepoint);
}

void script_facts_add_sample(struct script_facts *facts, const struct sample *sample)
{
	uint64_t source = sample_data_source(sample);
	bool is_recorded = sample_has(sample, PART_DATA_SOURCE);

	if (LIKELY(map_get(&facts->data_sources, source, is_recorded)))
		return;
	AUTO_FREE char *number = xasprintf("%lu", source);
	AUTO(buffer_release) struct buffer text = {};

	map_put(&facts->data_sources, source, is_recorded, true);
	add_data_source(&text, source);
	add_fact(facts, "data_source", 0, number, buffer_string(&text),
		 is_recorded ? NULL : "usual");
}
