#include "text_fields.h"

#include <ctype.h>

#define START (F(COMM) | F(TID) | F(CPU) | F(TIME) | F(EVENT))
#define PLACE (F(IP) | F(SYM) | F(SYMOFF) | F(DSO))
#define MEMORY                                                                                     \
	(F(ADDR) | F(DATA_SRC) | F(WEIGHT) | F(INS_LAT) | F(RETIRE_LAT) | F(PHYS_ADDR) |           \
	 F(DATA_PAGE_SIZE) | F(CODE_PAGE_SIZE))

static int type_of(const struct event *event)
{
	return (int)MIN(event->attr.type, PERF_TYPE_MAX);
}

/* Source lines are printed wherever the stream has them. */
static field_set default_fields(int type)
{
	if (type == PERF_TYPE_TRACEPOINT)
		return START | F(TRACE) | F(SRCLINE);
	return START | PLACE | F(PERIOD) | F(SRCLINE) | (type == PERF_TYPE_RAW ? MEMORY : 0) |
	       (type == PERF_TYPE_SOFTWARE ? F(BPF_OUTPUT) : 0);
}

/* Returns whether any of perf's own fields were chosen for the type. */
static bool apply_words(const field_words *words, int type, field_set *fields, field_set *requested)
{
	bool is_chosen = false;

	vec_each(word, words) {
		if (word->type != ANY_TYPE && word->type != type)
			continue;
		*fields = field_word_apply(word, *fields);
		*requested = field_word_apply(word, *requested);
		is_chosen |= word->action == WORD_CLEAR || word->field < FIELD_HOST;
	}
	return is_chosen;
}

/* The first two sentences are perf's message, which BOLT's perf2bolt looks for word for word. */
static struct error *refuse_missing(const struct event *event, const struct field_info *field)
{
	AUTO_FREE char *attribute = xstrdup(field->name);

	for (char *letter = attribute; *letter; letter++)
		*letter = (char)toupper(*letter);
	return error_new("Samples for '%s' event do not have %s attribute set. "
			 "Cannot print '%s' field. To get it, record with %s",
			 event->name, attribute, field->name, field->recorded_by);
}

/* What the first event of a type lacks is left out for all of them. */
static struct error *prune(const struct event *first, field_set *fields, field_set requested)
{
	for (int field = 0; field < FIELD_COUNT; field++) {
		const struct field_info *info = &field_infos[field];

		if (!info->sample_type || event_samples(first, info->sample_type))
			continue;
		if (requested & FIELD_BIT(field))
			return refuse_missing(first, info);
		*fields &= ~FIELD_BIT(field);
	}
	return NULL;
}

struct error *text_fields_of(const struct printer *printer, const struct event *event,
			     field_set *fields, field_set *requested)
{
	const struct event *first = NULL;
	int type = type_of(event);
	bool has_chains = false;

	*fields = default_fields(type);
	*requested = 0;
	bool is_chosen = apply_words(&printer->options->fields, type, fields, requested);

	for (size_t other_id = 1; other_id < catalog_event_end(printer->catalog); other_id++) {
		const struct event *other = catalog_event(printer->catalog, other_id);

		if (other->host != event->host || type_of(other) != type ||
		    event_is_software(other, PERF_COUNT_SW_DUMMY))
			continue;
		first = first ?: other;
		has_chains |= event_has_chains(other);
	}
	if (type == PERF_TYPE_TRACEPOINT && has_chains && !is_chosen &&
	    !printer->options->chains.is_hidden)
		*fields |= PLACE;
	if (type != PERF_TYPE_TRACEPOINT)
		*fields &= ~F(TRACE);
	if (event_is_off_cpu(event))
		*fields &= ~F(BPF_OUTPUT);
	if (*fields & F(DSOFF))
		*fields |= F(DSO);
	if (*fields & F(CALLCHAIN))
		*fields |= F(IP) | F(SYM);
	if ((*fields & F(TOD)) &&
	    !(catalog_host(printer->catalog, event->host)->flags & HOST_WALL_CLOCK))
		return error_new("cannot print 'tod': the recording has no wall clock; "
				 "record with pfx-record, or with perf record -k mono");
	return first ? prune(first, fields, *requested) : NULL;
}
