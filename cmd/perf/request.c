#include "request.h"

#include "base/buffer.h"
#include "cli/options.h"

struct request {
	const struct command *command;
	struct pipeline *pipeline;
	string_vec *operands;
	bool awaits_graph_style; /* perf report's -g was the last word, and had no value attached */
};

/* The target of an option's row. */
struct route {
	const struct perf_option *option;
	struct request *request;
	char *help;
};

static struct error *set_input(struct request *request, const char *path)
{
	request->pipeline->input = path;
	return NULL;
}

/* perf's key "pid" is a thread with its name. */
static struct error *set_sort(struct request *request, const char *list)
{
	AUTO(string_vec_release) string_vec keys = {};
	AUTO(buffer_release) struct buffer fields = {};

	TRY(option_list(&keys, list));
	vec_each(key, &keys)
		buffer_printf(&fields, "%s%s", fields.size ? "," : "",
			      strcmp(*key, "pid") ? *key : "tid,comm");
	pipeline_add(request->pipeline, TO_FMT, "--sort=%s", buffer_string(&fields));
	return NULL;
}

static struct error *check_graph_style(const char *style)
{
	if (!strcmp(style, "none"))
		return NULL;
	return error_usage("a report has no call graphs, so -g takes only 'none': use --callers, "
			   "--callees, --format folded or --format flamegraph");
}

static struct error *set_graph_style(struct request *request, const char *style)
{
	request->awaits_graph_style = !style;
	return style ? check_graph_style(style) : NULL;
}

/* The tracepoints of a few calls are named after the kernel's function for them. */
static const char *traced_name(const char *call)
{
	static const struct {
		const char *call, *traced;
	} names[] = {
		{ "stat", "newstat" },	 { "fstat", "newfstat" },      { "lstat", "newlstat" },
		{ "uname", "newuname" }, { "sendfile", "sendfile64" }, { "umount2", "umount" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!strcmp(call, names[i].call))
			return names[i].traced;
	return call;
}

static struct error *refuse_header(struct request *request, const char *value)
{
	return error_usage("a report has none: use --header-only, in a run of its own");
}

/* A word with a colon is an event, and any other names system calls. */
static struct error *add_calls(struct request *request, const char *list)
{
	AUTO(string_vec_release) string_vec names = {};

	TRY(option_list(&names, list));
	vec_each(name, &names) {
		if (**name == '!')
			return error_usage("calls cannot be left out with '!': use pfx-filter "
					   "--durations -e syscall --filter 'syscall != \"%s\"'",
					   *name + 1);
		if (strchr(*name, ':'))
			pipeline_add(request->pipeline, TO_RECORD, "--event=%s", *name);
		else
			pipeline_add(request->pipeline, TO_RECORD,
				     "--event=syscalls:sys_enter_%s,syscalls:sys_exit_%s",
				     traced_name(*name), traced_name(*name));
	}
	return NULL;
}

static struct error *keep_slow_calls(struct request *request, const char *milliseconds)
{
	pipeline_add(request->pipeline, TO_FILTER, "--min-duration=%sms", milliseconds);
	return NULL;
}

static struct error *keep_failed_calls(struct request *request, const char *value)
{
	pipeline_add(request->pipeline, TO_FILTER, "--event=syscall");
	pipeline_add(request->pipeline, TO_FILTER, "--filter=errno != \"\"");
	return NULL;
}

static struct error *sum_up_calls(struct request *request, const char *value)
{
	return set_sort(request, "pid,syscall");
}

static struct error *translate(struct request *request, const char *name, const char *value)
{
	static const struct {
		const char *name;
		struct error *(*translate)(struct request *request, const char *value);
	} translations[] = {
		{ "input", set_input },
		{ "sort", set_sort },
		{ "call-graph", set_graph_style },
		{ "expr", add_calls },
		{ "duration", keep_slow_calls },
		{ "failure", keep_failed_calls },
		{ "summary", sum_up_calls },
		{ "header", refuse_header },
	};

	for (size_t i = 0; i < COUNT_OF(translations); i++)
		if (!strcmp(name, translations[i].name))
			return translations[i].translate(request, value);
	abort();
}

static bool receives(enum recipient tool, enum recipient recipient)
{
	return tool == recipient || recipient == TO_ALL ||
	       (recipient == TO_NAMERS && (tool == TO_FILTER || tool == TO_SYMBOLIZE));
}

static struct error *pass_on(void *target, const char *value)
{
	const struct route *route = target;
	const struct perf_option *option = route->option;
	struct pipeline *pipeline = route->request->pipeline;
	const char *name = option->spelling ?: option->name;

	if (route->request->awaits_graph_style)
		return check_graph_style("");
	if (option->recipient == TO_STAND_IN)
		return translate(route->request, name, value);
	if (option->recipient < TOOL_COUNT)
		pipeline->runs[option->recipient] = true;
	for (enum recipient tool = 0; tool < TOOL_COUNT; tool++) {
		if (!receives(tool, option->recipient))
			continue;
		if (name)
			pipeline_add(pipeline, tool, "--%s%s%s", name, value ? "=" : "",
				     value ?: "");
		else
			pipeline_add(pipeline, tool, "-%c", option->letter);
	}
	return NULL;
}

static struct error *add_operand(void *target, const char *word)
{
	struct request *request = target;

	if (request->awaits_graph_style)
		return set_graph_style(request, word);
	return option_strings(request->operands, word);
}

/* As in perf, the first operand starts a command, or the arguments of a script. */
static bool ends_options(const void *target, bool is_operand)
{
	const struct request *request = target;

	return is_operand && (request->command->options & (PERF_SCRIPT | PERF_TRACE));
}

static char *describe(const struct perf_option *option)
{
	const char *tool = recipient_tool(option->recipient);

	if (tool)
		return xasprintf("%s%s%s", tool, option->spelling ? " --" : "",
				 option->spelling ?: "");
	return xstrdup(option->recipient == TO_ALL	? "every tool"
		       : option->recipient == TO_NOBODY ? "what pfx does anyway"
							: "see pfx-perf(1)");
}

struct error *request_parse(const struct command *command, int argc, char **argv,
			    struct pipeline *pipeline, string_vec *operands)
{
	struct request request = { .command = command, .pipeline = pipeline, .operands = operands };
	AUTO_VEC VEC(struct route) routes = {};
	AUTO_VEC VEC(struct option_def) rows = {};
	AUTO_FREE char *tool = xasprintf("perf %s", command->name);
	AUTO_FREE char *usage = xasprintf("[OPTION]... %s", command->operands);
	AUTO_FREE char *summary =
		xasprintf("This is pfx, standing in for perf.\n%s: %s.\n", tool, command->summary);
	AUTO_FREE char *example = xasprintf("  %s %s\n", tool, command->example);

	for (const struct perf_option *option = perf_options; option->commands; option++)
		if (option->commands & command->options)
			vec_push(&routes, (struct route){ .option = option,
							  .request = &request,
							  .help = describe(option) });
	vec_push(&rows, (struct option_def)OPTION_HEADING("Options, and where they go"));
	vec_each(route, &routes)
		vec_push(&rows, (struct option_def)OPTION_CALL(
					route->option->letter, route->option->name,
					route->option->value, pass_on, route, route->help));
	vec_add(&rows);
	const struct command_line line = {
		.tool = tool,
		.manual = "pfx-perf",
		.usage = usage,
		.summary = summary,
		.examples = example,
		.options = rows.items,
		.operand = add_operand,
		.operand_target = &request,
		.yields = ends_options,
		.advise = perf_option_alternative,
	};
	struct error *error = options_parse(&line, argc, argv);

	vec_each(route, &routes)
		free(route->help);
	return error ?: request.awaits_graph_style ? check_graph_style("") : NULL;
}
