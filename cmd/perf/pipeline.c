#include "pipeline.h"

#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "os/spawn.h"

/* The descriptor on which pfx-fmt gets the baseline. */
enum { BASELINE_FD = 3 };

struct process {
	pid_t pid; /* 0 once it has ended */
	int status;
};

struct job {
	const struct pipeline *pipeline;
	const char *prefix;	       /* The tools are in its bin directory. */
	VEC(struct process) processes; /* A recorder is the first. */
	int recorder_pipe;	       /* its end of its pipe, until it has ended; or -1 */
};

void pipeline_release(struct pipeline *pipeline)
{
	for (size_t tool = 0; tool < TOOL_COUNT; tool++)
		string_vec_release(&pipeline->arguments[tool]);
}

void pipeline_add(struct pipeline *pipeline, enum recipient tool, const char *format, ...)
{
	AUTO(buffer_release) struct buffer word = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&word, format, args);
	va_end(args);
	vec_push(&pipeline->arguments[tool], xstrdup(buffer_string(&word)));
}

bool pipeline_has(const struct pipeline *pipeline, enum recipient tool, const char *prefix)
{
	vec_each(word, &pipeline->arguments[tool])
		if (starts_with(*word, prefix))
			return true;
	return false;
}

/* The tool's path, `first` unless it is NULL, and the arguments. */
static void spell_command(const struct job *job, enum recipient tool, const char *first,
			  string_vec *words)
{
	vec_push(words, xasprintf("%s/bin/%s", job->prefix, recipient_tool(tool)));
	if (first)
		vec_push(words, xstrdup(first));
	vec_each(word, &job->pipeline->arguments[tool])
		vec_push(words, xstrdup(*word));
	vec_push(words, NULL);
}

static char *input_option(const char *path)
{
	return path ? xasprintf("--input=%s", path) : NULL;
}

static struct error *become(const struct job *job, enum recipient tool)
{
	AUTO(string_vec_release) string_vec words = {};
	AUTO_FREE char *input = input_option(job->pipeline->input);

	spell_command(job, tool, input, &words);
	execv(words.items[0], (char *const *)words.items);
	return error_errno("cannot run %s", words.items[0]);
}

static struct error *start(struct job *job, enum recipient tool, const char *first,
			   const struct passed_descriptor *passed, size_t count)
{
	AUTO(string_vec_release) string_vec words = {};
	pid_t pid;

	spell_command(job, tool, first, &words);
	TRY(spawn(words.items, passed, count, &pid));
	vec_push(&job->processes, (struct process){ .pid = pid });
	return NULL;
}

static struct error *make_pipe(int *reader, int *writer)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_errno("cannot make a pipe");
	*reader = ends[0];
	*writer = ends[1];
	return NULL;
}

/* Waits until the recorder has written something, or has ended without doing so. */
static bool starts_recording(pid_t recorder, int stream)
{
	enum { POLL_MS = 20 };
	struct pollfd watch = { .fd = stream, .events = POLLIN };
	siginfo_t ended = {};

	while (poll(&watch, 1, POLL_MS) <= 0)
		if (ended.si_pid || waitid(P_PID, recorder, &ended, WEXITED | WNOHANG | WNOWAIT))
			return false;
	return true;
}

/*
 * The recorder opens its pipe by a path. So the command that it runs keeps standard output, and
 * inherits no descriptor of ours.
 */
static struct error *start_recorder(struct job *job, int *stream)
{
	TRY(make_pipe(stream, &job->recorder_pipe));
	AUTO_FREE char *output = xasprintf("--output=/proc/%d/fd/%d", getpid(), job->recorder_pipe);

	TRY(start(job, TO_RECORD, output, NULL, 0));
	/* If it fails it says why, and the other tools would only bury that. */
	return starts_recording(vec_last(&job->processes).pid, *stream) ? NULL : error_done();
}

/* Starts the tools before pfx-fmt. `stream` becomes the pipe that the last of them writes. */
static struct error *start_stream(struct job *job, const char *path, int *stream)
{
	if (job->pipeline->runs[TO_RECORD])
		TRY(start_recorder(job, stream));
	for (enum recipient tool = TO_DECODE; tool < TO_FMT; tool++) {
		if (!job->pipeline->runs[tool])
			continue;
		AUTO_CLOSE int from = take_descriptor(stream);
		AUTO_CLOSE int to = -1;
		AUTO_FREE char *input = from < 0 ? input_option(path) : NULL;

		TRY(make_pipe(stream, &to));
		const struct passed_descriptor passed[] = { { to, STDOUT_FILENO },
							    { from, STDIN_FILENO } };

		TRY(start(job, tool, input, passed, from < 0 ? 1 : 2));
	}
	return NULL;
}

static struct error *start_all(struct job *job)
{
	const struct pipeline *pipeline = job->pipeline;
	AUTO_CLOSE int stream = -1;
	AUTO_CLOSE int baseline = -1;
	AUTO_FREE char *baseline_option = NULL;

	TRY(start_stream(job, pipeline->input, &stream));
	if (pipeline->baseline) {
		TRY(start_stream(job, pipeline->baseline, &baseline));
		baseline_option = xasprintf("--baseline=/dev/fd/%d", BASELINE_FD);
	}
	const struct passed_descriptor passed[] = {
		{ stream, STDIN_FILENO },
		{ pipeline->writes_to_stderr ? STDERR_FILENO : STDOUT_FILENO, STDOUT_FILENO },
		{ baseline, BASELINE_FD },
	};

	return start(job, TO_FMT, baseline_option, passed, pipeline->baseline ? 3 : 2);
}

/* Returns whether any process is left. */
static bool reap(struct job *job)
{
	bool is_running = false;

	vec_each(process, &job->processes) {
		if (process->pid && waitpid(process->pid, &process->status, WNOHANG))
			process->pid = 0;
		is_running |= process->pid != 0;
	}
	if (job->processes.count && !job->processes.items[0].pid)
		close_descriptor(&job->recorder_pipe);
	return is_running;
}

/* While a recorder runs, only it gets the signal, so that the others finish with what it wrote. */
static void pass_on_signal(const struct job *job, int number)
{
	vec_each(process, &job->processes) {
		if (process->pid)
			kill(process->pid, number);
		if (job->recorder_pipe >= 0)
			break;
	}
}

static struct error *run_job(struct job *job, int *status)
{
	static const int watched[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP };
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(watched); i++)
		sigaddset(&set, watched[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	struct error *error = start_all(job);

	while (reap(job))
		/* What comes from the terminal, such as Ctrl-C, has reached the tools too. */
		if (sigwaitinfo(&set, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			pass_on_signal(job, info.si_signo);
	vec_each(process, &job->processes)
		if (process->status)
			*status = WIFEXITED(process->status) ? WEXITSTATUS(process->status)
							     : 128 + WTERMSIG(process->status);
	close_descriptor(&job->recorder_pipe);
	vec_release(&job->processes);
	return error;
}

struct error *pipeline_run(const struct pipeline *pipeline, int *status)
{
	const char *const files[] = { pipeline->baseline, pipeline->input };
	/* The tools are found from here, whatever PATH says: sudo, for one, replaces it. */
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL); /* PREFIX/lib/pfx/bin/perf */

	if (!self)
		return error_errno("cannot find the tools through /proc/self/exe");
	struct job job = { .pipeline = pipeline,
			   .prefix = dirname(dirname(dirname(dirname(self)))),
			   .recorder_pipe = -1 };

	for (enum recipient tool = 0; !pipeline->runs[TO_FMT] && tool < TO_FMT; tool++)
		if (pipeline->runs[tool])
			return become(&job, tool);
	/* Otherwise each later tool would add that its own input is empty. */
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (files[i] && strcmp(files[i], "-") != 0 && access(files[i], R_OK))
			return error_errno("cannot open %s", files[i]);
	return run_job(&job, status);
}
