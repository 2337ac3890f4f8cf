/*
 * -s SCRIPT: runs the user's own interpreter on a small runner, which reads the sample stream from
 * a pipe and calls the script's handlers. The runners are in ../runners, and are built in.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/format.h"
#include "base/embed.h"
#include "os/file.h"
#include "os/spawn.h"
#include "os/text_file.h"
#include "script_facts.h"
#include "stream/writer.h"
#include "tool/perf_directory.h"

EMBED_TEXT(python_runner, "cmd/pfx-fmt/runners/runner.py");
EMBED_TEXT(python_reader, "cmd/pfx-fmt/runners/pfx.py");
EMBED_TEXT(perl_runner, "cmd/pfx-fmt/runners/runner.pl");

/*
 * The runner gets the stream as descriptor 3, itself as 4, and any module of its own as 5. On 6 it
 * answers each event with a byte: 0 if the script has no handler for it. Its arguments are what to
 * do about Ctrl-C, the script, and the script's own.
 */
static const struct language {
	const char *name, *suffix;
	const char *variable, *interpreter;
	const char *runner, *module;
} languages[] = {
	{ "python", ".py", "PYTHON", "python3", python_runner, python_reader },
	{ "perl", ".pl", "PERL", "perl", perl_runner, "" },
};

struct script {
	struct printer *printer;
	pid_t pid;
	struct output pipe;
	int answers;
	VEC(bool) is_unwanted; /* by event */
	struct stream_writer *writer;
	struct script_facts *facts;
};

static bool starts_as(const char *path, const struct language *language)
{
	AUTO(buffer_release) struct buffer whole = {};
	const char *text =
		file_read(path, &whole) && text_to_utf8(&whole) ? buffer_string(&whole) : "";

	return starts_with(text, "#!") &&
	       memmem(text, strcspn(text, "\n"), language->name, strlen(language->name));
}

/* A script is "[LANGUAGE:]PATH", or the name of one of perf's own. */
static struct error *find_script(const char *name, const struct language **found, char **path)
{
	for (const struct language *language = languages;
	     language < languages + COUNT_OF(languages); language++) {
		size_t length = strlen(language->name);
		bool is_named = !strncasecmp(name, language->name, length) && name[length] == ':';
		const char *file = name + (is_named ? length + 1 : 0);
		AUTO_FREE char *perfs =
			xasprintf("%s/scripts/%s/%s%s", perf_directory(), language->name, file,
				  ends_with(file, language->suffix) ? "" : language->suffix);

		*found = language;
		if (!access(file, R_OK) &&
		    (is_named || ends_with(file, language->suffix) || starts_as(file, language)))
			*path = xstrdup(file);
		else if (access(file, F_OK) && !strchr(file, '/') && !access(perfs, R_OK))
			*path = TAKE(perfs);
		if (*path)
			return NULL;
	}
	if (access(name, R_OK))
		return error_errno("cannot read the script %s", name);
	return error_usage(
		"cannot tell the language of %s: end its name in .py or .pl, or put python: or perl: before it",
		name);
}

static bool outlives_interrupt(void)
{
	struct sigaction action;

	return !sigaction(SIGINT, NULL, &action) && action.sa_handler != SIG_DFL &&
	       action.sa_handler != SIG_IGN;
}

static struct error *create(struct printer *printer, void **state)
{
	struct script *script = *state = xcalloc(1, sizeof(*script));
	const struct print_options *options = printer->options;
	const struct language *language = NULL;
	AUTO_VEC string_vec words = {};
	AUTO_FREE char *path = NULL;
	int ends[2], answer_ends[2];

	script->printer = printer;
	TRY(find_script(options->script, &language, &path));
	AUTO_CLOSE int runner = file_in_memory("runner", bytes_of_string(language->runner));
	AUTO_CLOSE int module = file_in_memory("module", bytes_of_string(language->module));

	if (runner < 0 || module < 0 || pipe2(ends, O_CLOEXEC))
		return error_errno("cannot run %s", path);
	AUTO_CLOSE int theirs = ends[0];
	AUTO_CLOSE int ours = ends[1];

	if (pipe2(answer_ends, O_CLOEXEC))
		return error_errno("cannot run %s", path);
	AUTO_CLOSE int answers = answer_ends[0];
	AUTO_CLOSE int their_answers = answer_ends[1];
	const struct passed_descriptor passed[] = { { script->printer->output.fd, STDOUT_FILENO },
						    { theirs, 3 },
						    { runner, 4 },
						    { module, 5 },
						    { their_answers, 6 } };

	vec_push(&words, getenv(language->variable) ?: language->interpreter);
	vec_push(&words, "/proc/self/fd/4");
	vec_push(&words, outlives_interrupt() ? "outlive" : "end");
	vec_push(&words, path);
	vec_each(argument, &options->script_arguments)
		vec_push(&words, *argument);
	vec_push(&words, NULL);
	setenv("PERF_EXEC_PATH", perf_directory(), false); /* scripts find perf's modules by it */
	TRY(spawn(words.items, passed, COUNT_OF(passed), &script->pid));
	script->answers = take_descriptor(&answers);
	output_adopt(&script->pipe, take_descriptor(&ours), "to the script");
	script->writer = stream_writer_create(&script->pipe);
	script->facts = script_facts_create(printer, script->writer);
	return NULL;
}

static struct error *pass_sample(void *state, const struct sample *sample)
{
	struct script *script = state;
	struct printer *printer = script->printer;

	printer_check_site(printer, catalog_site_of(printer->catalog, sample->location),
			   sample_has(sample, PART_PAYLOAD) ? 0 : SITE_NAMED);
	if (*vec_slot(&script->is_unwanted, sample->event))
		return NULL;
	struct sample passed = *sample;

	script_facts_add_sample(script->facts, sample);
	if (printer_has_chain(printer, sample))
		passed.parts[PART_FRAMES].size =
			printer_frames(printer, sample).count * sizeof(uint32_t);
	else
		sample_drop(&passed, PART_FRAMES);
	sample_drop(&passed, PART_STACK);
	return stream_writer_put(script->writer, printer->catalog,
				 &(struct item){ ITEM_SAMPLE, .sample = &passed });
}

/* An interpreter takes longer to skip a sample than pfx takes to read it. */
static struct error *ask_about_event(struct script *script, uint32_t id)
{
	char is_wanted = true; /* If the runner is gone, the next write says so. */

	TRY(stream_writer_put(script->writer, script->printer->catalog,
			      &(struct item){ ITEM_IDLE }));
	if (read(script->answers, &is_wanted, 1) < 0)
		return error_errno("cannot read from the script");
	*vec_slot(&script->is_unwanted, id) = !is_wanted;
	return NULL;
}

static struct error *pass_other(void *state, const struct item *item)
{
	struct script *script = state;

	TRY(stream_writer_put(script->writer, script->printer->catalog, item));
	if (item->kind != ITEM_EVENT)
		return NULL;
	script_facts_add_event(script->facts, item->id);
	return ask_about_event(script, item->id);
}

/* A script that has ended early is no error in itself: its status decides. */
static struct error *finish(void *state, const char *failure)
{
	struct script *script = state;
	const char *name = script->printer->options->script;

	error_destroy(stream_writer_end(script->writer, NULL));
	error_destroy(output_close(&script->pipe));
	stream_writer_destroy(script->writer);
	script_facts_destroy(script->facts);
	vec_release(&script->is_unwanted);
	int status = spawn_wait(script->pid);

	close_descriptor(&script->answers);
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE)
		return error_new("the script %s was ended by a signal: %s", name,
				 strsignal(WTERMSIG(status)));
	return WIFEXITED(status) && status
		       ? error_new("the script %s failed with status %d", name, WEXITSTATUS(status))
		       : NULL;
}

const struct format script_format = {
	.create = create,
	.destroy = free,
	.sample = pass_sample,
	.other = pass_other,
	.finish = finish,
};
