#include "forms.h"

#include "../events/tracefs.h"
#include "bpf.h"
#include "functions.h"
#include "kernel_functions.h"
#include "markers.h"
#include "probe.h"

enum { WORDS_MAX = 3 };

struct form {
	const char *kind;
	const char *words[WORDS_MAX]; /* what follows the kind, with a colon before each */
	bool is_return;
	struct error *(*add_events)(struct probe_request *request, const struct word *words,
				    bool is_return);
};

static struct error *add_user_probe(struct probe_request *request, const struct word *words,
				    bool is_return)
{
	return functions_add_events(request, words[0], words[1], is_return);
}

static struct error *add_kernel_probe(struct probe_request *request, const struct word *words,
				      bool is_return)
{
	return kernel_functions_add_events(request, words[0], is_return);
}

static struct error *add_marker(struct probe_request *request, const struct word *words,
				bool is_return)
{
	return markers_add_events(request, words[0], words[1], words[2]);
}

static const struct form forms[] = {
	{ "uprobe", { "BINARY", "FUNCTION" }, .add_events = add_user_probe },
	{ "uretprobe", { "BINARY", "FUNCTION" }, .is_return = true, .add_events = add_user_probe },
	{ "kprobe", { "FUNCTION" }, .add_events = add_kernel_probe },
	{ "kretprobe", { "FUNCTION" }, .is_return = true, .add_events = add_kernel_probe },
	{ "sdt", { "BINARY", "PROVIDER", "NAME" }, .add_events = add_marker },
};

static struct error *refuse_form(const struct event_text *in, const struct form *form)
{
	AUTO(buffer_release) struct buffer usage = {};

	for (int i = 0; i < WORDS_MAX && form->words[i]; i++)
		buffer_printf(&usage, ":%s", form->words[i]);
	return FAIL_AT(in, in->at, "expected %s%s", form->kind, buffer_string(&usage));
}

static struct error *parse_form(struct probe_request *request, const struct form *form,
				term_list *terms)
{
	struct event_text *in = request->in;
	struct word words[WORDS_MAX] = {};

	for (int i = 0; i < WORDS_MAX && form->words[i]; i++) {
		if (!i || take_character(in, ':'))
			TRY(take_word(in, strcmp(form->words[i], "BINARY") ? WORD_ENDS : ":,",
				      &words[i]));
		if (!words[i].text || !*words[i].text)
			return refuse_form(in, form);
	}
	TRY(take_terms(in, terms));
	TRY(request_read_terms(request, terms));
	return form->add_events(request, words, form->is_return);
}

/* sdt_PROVIDER:NAME is a tracepoint if perf probe has made one, and otherwise a marker. */
static struct error *parse_perf_marker(struct probe_request *request, struct word system,
				       term_list *terms)
{
	struct event_text *in = request->in;
	bool has_probe_terms = false;
	struct word name;

	TRY(take_word(in, WORD_ENDS, &name));
	TRY(take_terms(in, terms));
	TRY(request_read_terms(request, terms));
	vec_each(term, terms)
		has_probe_terms |= is_probe_term(term->name.text);
	struct error *unreadable =
		has_probe_terms ? NULL : tracefs_add_events(in->selectors, system.text, name.text);

	if (in->selectors->list.count > request->first)
		return unreadable;
	error_destroy(unreadable);
	return markers_add_events(request, (struct word){ NULL, system.place },
				  (struct word){ system.text + strlen("sdt_"), system.place },
				  name);
}

static struct error *parse(struct event_text *in, bool *is_found)
{
	struct probe_request request = { .in = in, .first = in->selectors->list.count };
	const struct form *form = NULL;
	AUTO_VEC term_list terms = {};
	struct word kind;

	*is_found = bpf_is_source(in->at);
	if (*is_found)
		return bpf_add_events(in);
	TRY(take_word(in, WORD_ENDS, &kind));
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (!strcmp(kind.text, forms[i].kind))
			form = &forms[i];
	*is_found = (form || starts_with(kind.text, "sdt_")) && take_character(in, ':');
	if (!*is_found)
		return NULL;
	TRY(form ? parse_form(&request, form, &terms) : parse_perf_marker(&request, kind, &terms));
	return request_finish(&request, &terms);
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
