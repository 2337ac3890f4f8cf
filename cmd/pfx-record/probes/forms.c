#include "forms.h"

#include "../events/tracefs.h"
#include "bpf.h"
#include "functions.h"
#include "markers.h"
#include "probe.h"

/* BINARY:FUNCTION, or BINARY:PROVIDER:NAME */
static struct error *parse_probe(struct event_text *in, const char *kind)
{
	bool is_marker = !strcmp(kind, "sdt");
	struct word words[3] = {};

	for (int i = 0; i < 2 + is_marker; i++) {
		if (!i || take_character(in, ':'))
			TRY(take_word(in, i ? WORD_ENDS : ":,", &words[i]));
		if (!words[i].text || !*words[i].text)
			return FAIL_AT(in, in->at, "expected %s:BINARY:%s", kind,
				       is_marker ? "PROVIDER:NAME" : "FUNCTION");
	}
	return is_marker ? markers_add_events(in, words[0], words[1], words[2])
			 : functions_add_events(in, words[0], words[1], !strcmp(kind, "uretprobe"));
}

/* sdt_PROVIDER:NAME is a tracepoint if perf probe has made one, and otherwise a marker. */
static struct error *parse_perf_marker(struct event_text *in, struct word system)
{
	size_t first = in->selectors->list.count;
	struct word name;

	TRY(take_word(in, WORD_ENDS, &name));
	struct error *unreadable = tracefs_add_events(in->selectors, system.text, name.text);

	if (in->selectors->list.count > first)
		return unreadable;
	error_destroy(unreadable);
	return markers_add_events(in, (struct word){ NULL, system.place },
				  (struct word){ system.text + strlen("sdt_"), system.place },
				  name);
}

static struct error *parse(struct event_text *in, bool *is_found)
{
	size_t first = in->selectors->list.count;
	AUTO_VEC term_list terms = {};
	struct word kind;

	*is_found = bpf_is_source(in->at);
	if (*is_found)
		return bpf_add_events(in);
	TRY(take_word(in, WORD_ENDS, &kind));
	if (!take_character(in, ':'))
		return NULL;
	if (starts_with(kind.text, "sdt_"))
		TRY(parse_perf_marker(in, kind));
	else if (!strcmp(kind.text, "uprobe") || !strcmp(kind.text, "uretprobe") ||
		 !strcmp(kind.text, "sdt"))
		TRY(parse_probe(in, kind.text));
	else
		return NULL;
	*is_found = true;
	TRY(take_terms(in, &terms));
	for (size_t i = first; i < in->selectors->list.count; i++)
		TRY(apply_terms(in, &terms, &in->selectors->list.items[i]));
	return NULL;
}

static void release(struct selectors *selectors)
{
	vec_each(selector, &selectors->list)
		probe_destroy(selector->probe);
	vec_each(source, &selectors->sources)
		bpf_source_destroy(*source);
	vec_release(&selectors->sources);
}

const struct event_extension probe_forms = {
	.parse = parse,
	.list_markers = markers_list,
	.release = release,
};

struct error *probe_forms_check(const struct selectors *selectors)
{
	vec_each(source, &selectors->sources)
		TRY(bpf_source_check_events(*source, selectors));
	return NULL;
}
