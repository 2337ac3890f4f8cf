#include "session.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "control.h"
#include "host/host_thread.h"
#include "kernel/attach.h"
#include "kernel/drain.h"
#include "os/guard.h"
#include "output/destination.h"
#include "output/preamble.h"
#include "output/writer_thread.h"
#include "probes/bpf.h"
#include "probes/probe.h"
#include "unwind/unwind_thread.h"

/* The rings are drained at least this often, which is what makes the pipeline live. */
#define TICK (50 * NS_PER_MS)
/*
 * A runtime's files are found through /proc, so even its shortest run must be seen while it lasts.
 */
#define RUNTIME_TICK (10 * NS_PER_MS)

/* How long the processes that a command leaves behind are recorded, unless --duration is given. */
enum { GRACE_SECONDS = 2 };

struct session {
	const struct settings *settings;
	struct selectors *selectors;
	struct report *report;
	struct command *command;

	int signals;
	struct control control;
	struct counters *counters;
	struct backlog *backlog;
	struct drainer *drainer;
	struct waits *waits; /* NULL without --off-cpu, as is the next */
	struct switch_limit *switch_limit;
	struct host_thread *host;
	struct unwind_thread *unwinder; /* NULL if no event needs it */
	struct writer_thread *writer;
	struct destination *destination;
	struct binary_keeper *keeper; /* NULL if no binaries are kept */
	bool was_interrupted;
	uint64_t command_end; /* when the command ended by itself, or 0 */
	bool has_mentioned_children;
};

/* Signals are read from a descriptor. The command is forked before anything else is changed. */
static struct error *prepare_command(struct session *session)
{
	static const int watched[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGUSR2 };
	const struct settings *settings = session->settings;
	struct sigaction hangup;
	sigset_t set, before;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(watched); i++)
		sigaddset(&set, watched[i]);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN) /* under nohup */
		sigdelset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, &before);
	if (settings->command.count)
		TRY(command_prepare(session->command, settings, &before));
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	survive_shrinking_files();
	prctl(PR_SET_NAME, "pfx-record"); /* which is how --exclude-perf knows it */
	session->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return session->signals < 0 ? error_errno("cannot watch for signals") : NULL;
}

static struct error *open_events(struct session *session)
{
	AUTO_CLOSE int probe_lock = -1;

	vec_each(source, &session->selectors->sources)
		TRY(bpf_source_load(*source));
	TRY(probes_create(session->selectors, &probe_lock));
	return counters_open(session->settings, session->selectors, session->command->pid,
			     session->report, &session->counters);
}

/* Returns whether SIGUSR2 has come. */
static bool read_signals(struct session *session)
{
	struct signalfd_siginfo info;
	bool has_user_signal = false;

	while (read(session->signals, &info, sizeof(info)) == sizeof(info)) {
		has_user_signal |= info.ssi_signo == SIGUSR2;
		session->was_interrupted |= info.ssi_signo != SIGUSR2 && info.ssi_signo != SIGCHLD;
	}
	return has_user_signal;
}

/* Whether something other than the command or its time is ending the recording. */
static bool is_stopped(const struct session *session)
{
	return session->was_interrupted || writer_thread_has_failed(session->writer) ||
	       writer_thread_is_full(session->writer);
}

static bool has_command_ended(struct session *session)
{
	if (!session->command_end && session->settings->command.count &&
	    command_has_ended(session->command)) {
		/* Ctrl-C reaches the command too, which may be seen to end first. */
		read_signals(session);
		session->command_end = is_stopped(session) ? 0 : monotonic_now();
	}
	return session->command_end;
}

/*
 * A command may leave background jobs or a daemon behind, and they are often what the user wants
 * to see. A daemon never ends, so only --duration makes the recorder wait for long.
 */
static bool follows_children(struct session *session)
{
	const char *name = session->command->name;

	if (!settings_target_command(session->settings) || counters_have_ended(session->counters))
		return false;
	if (monotonic_now() - session->command_end < GRACE_SECONDS * NS_PER_SECOND)
		return true;
	/* The rings must still be drained, so the notice waits until it can be written at once. */
	if (session->settings->duration && !session->has_mentioned_children && report_would_block())
		return true;
	if (!session->settings->duration)
		report_notice(
			session->report,
			"%s ended %d seconds ago, but processes that it started are still running: "
			"to record them for longer, use --duration",
			name, GRACE_SECONDS);
	else if (!session->has_mentioned_children)
		report_notice(
			session->report,
			"%s has ended, and the processes that it started are still being recorded",
			name);
	session->has_mentioned_children = true;
	return session->settings->duration;
}

static bool is_over(struct session *session)
{
	bool has_ended = has_command_ended(session);

	return is_stopped(session) || (has_ended && !follows_children(session)) ||
	       (settings_attach(session->settings) && counters_have_ended(session->counters));
}

/* With --switch-output by time or size alone, the signal starts no file, as in perf. */
static bool takes_snapshots_on_signal(const struct settings *settings)
{
	return !settings_switch_output(settings) || settings->switching.on_signal ||
	       settings->overwrites;
}

static void obey_control(struct session *session)
{
	enum control_command command = control_read(&session->control, session->report);

	if (command == CONTROL_ENABLE)
		counters_enable(session->counters, ALL_COUNTERS);
	else if (command == CONTROL_DISABLE)
		counters_suspend(session->counters);
	else if (command == CONTROL_SNAPSHOT)
		drain_rings(session->drainer, DRAIN_SNAPSHOT);
	else if (command == CONTROL_STOP)
		session->was_interrupted = true;
	if (command != CONTROL_NONE)
		control_acknowledge(&session->control);
}

/* How long the next drain can wait. */
static uint64_t drain_interval(const struct session *session)
{
	uint64_t tick = settings_prepare_runtimes(session->settings) ? RUNTIME_TICK : TICK;

	/* While the kernel samples each switch, there is little for rounds to catch. */
	if (!session->waits || switch_limit_samples_all(session->switch_limit))
		return tick;
	return MIN(tick, waits_drain_interval(session->waits));
}

static void follow(struct session *session)
{
	enum { SIGNALS, COMMANDS }; /* their places in `watched` */
	const struct settings *settings = session->settings;
	uint64_t delay = settings->delay == ENDLESS_DELAY ? 0 : settings->delay;
	uint64_t now = monotonic_now(), start = delay ? now + delay : UINT64_MAX;
	uint64_t end = settings->duration ? now + delay + settings->duration : UINT64_MAX;
	uint64_t interval = settings->switching.interval;
	uint64_t next_switch = interval ? now + delay + interval : UINT64_MAX;
	const ring_vec *rings = counters_rings(session->counters);
	AUTO_VEC VEC(struct pollfd) watched = {};

	vec_push(&watched, (struct pollfd){ .fd = session->signals, .events = POLLIN });
	vec_push(&watched, (struct pollfd){ .fd = session->control.commands, .events = POLLIN });
	vec_each(ring, rings)
		if (!ring->is_backward)
			vec_push(&watched, (struct pollfd){ .fd = ring->fd, .events = POLLIN });
	while (now < end && !is_over(session)) {
		uint64_t wait =
			MIN(drain_interval(session), MIN(MIN(start, end), next_switch) - now);

		ppoll(watched.items, watched.count, &(struct timespec){ .tv_nsec = (long)wait },
		      NULL);
		bool is_snapshot = watched.items[SIGNALS].revents && read_signals(session) &&
				   takes_snapshots_on_signal(settings);

		now = monotonic_now();
		for (; next_switch <= now; next_switch += interval)
			is_snapshot |= now < end;
		if (is_snapshot || !backlog_is_full(session->backlog))
			drain_rings(session->drainer, is_snapshot ? DRAIN_SNAPSHOT : DRAIN_USUAL);
		if (watched.items[COMMANDS].revents) {
			obey_control(session);
			watched.items[COMMANDS].fd = session->control.commands;
		}
		if (now >= start) {
			counters_enable(session->counters, ALL_COUNTERS);
			waits_start(session->waits);
			start = UINT64_MAX;
		}
	}
}

/* After this, a second Ctrl-C kills the recorder, so that it need not wait for a stalled reader. */
static void end_command(struct session *session)
{
	bool has_ended_by_itself = has_command_ended(session);
	sigset_t set;

	if (writer_thread_is_full(session->writer))
		report_notice(session->report,
			      "the output has reached --max-size, so the recording ends");
	if (session->command->pid && !is_stopped(session))
		report_notice(session->report, "the recording is over, so %s is terminated",
			      session->command->name);
	command_terminate(session->command);
	if (!has_ended_by_itself)
		session->command->status = 0;
	read_signals(session);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* A service's first process often does nothing but start those that do the work. */
static void suggest_children(const struct session *session)
{
	AUTO_VEC u32_vec descendants = {};

	if (session->settings->pids.count && !session->settings->children)
		attach_list_descendants(session->settings, &descendants);
	if (descendants.count)
		report_notice(
			session->report,
			"there are no samples, but -p leaves out the children that were running already: add --children");
}

static const char *advise_on(const struct losses *losses)
{
	if (losses_total(losses) && losses_had_full_ring(losses))
		return ": use a larger -m, a lower rate or a faster reader";
	return losses_total(losses) || losses->throttles ? ": use a lower rate" : "";
}

static void report_totals(const struct session *session, const struct totals *totals,
			  uint64_t bytes)
{
	const struct losses *losses = &totals->losses;
	double size = (double)bytes / 1e3;

	report_notice(session->report, "%lu samples, %.1f %s, %lu lost, %lu throttled%s",
		      totals->samples, size < 1e3 ? size : size / 1e3, size < 1e3 ? "KB" : "MB",
		      losses_total(losses), losses->throttles, advise_on(losses));
}

/* The command may make the recorded processes unload code, which could then not be named. */
static struct error *start_command_when_attached(struct session *session)
{
	while (!host_thread_has_read_processes(session->host)) {
		usleep(1000);
		if (!backlog_is_full(session->backlog))
			drain_rings(session->drainer, DRAIN_USUAL);
	}
	return command_start(session->command);
}

static struct error *run(struct session *session, char **arguments)
{
	AUTO(buffer_release) struct buffer preamble = {};

	TRY(error_context(control_open(&session->control, session->settings->control),
			  "--control"));
	TRY(prepare_command(session));
	TRY(destination_open(session->settings, session->report, &session->destination));
	TRY(open_events(session));
	const struct recording *recording = counters_recording(session->counters);

	TRY(preamble_write(recording, arguments, &preamble));
	counters_enable(session->counters,
			session->settings->delay ? TRACKING_COUNTERS : ALL_COUNTERS);
	session->switch_limit = switch_limit_create(session->counters);
	session->waits = waits_create(recording, session->switch_limit);
	if (!session->settings->delay)
		waits_start(session->waits);
	if (session->command->pid && !settings_attach(session->settings))
		TRY(command_start(session->command));
	if (destination_is_own_file(session->destination) && !session->settings->keeps_no_binaries)
		session->keeper = binary_keeper_create(session->settings, session->report);
	session->backlog = backlog_create();
	session->drainer =
		drainer_create(session->counters, session->backlog, session->switch_limit);
	const struct writer_setup setup = {
		.recording = recording,
		.preamble = buffer_bytes(&preamble),
		.backlog = session->backlog,
		.destination = session->destination,
		.keeper = session->keeper,
	};
	struct error *error = writer_thread_start(&setup, &session->writer);

	error = error_first(error,
			    unwind_thread_start(recording, session->backlog, &session->unwinder));
	error = error_first(error, host_thread_start(recording, session->backlog, session->keeper,
						     session->waits, &session->host));
	struct totals totals;
	uint64_t bytes;

	if (!error && session->command->pid && settings_attach(session->settings))
		error = start_command_when_attached(session);
	if (!error)
		follow(session);
	waits_stop(session->waits);
	counters_disable(session->counters);
	drain_rings(session->drainer, DRAIN_LAST);
	end_command(session);
	totals = host_thread_finish(TAKE(session->host), session->report);
	unwind_thread_finish(TAKE(session->unwinder));
	error = error_first(error, writer_thread_finish(TAKE(session->writer), &bytes));
	binary_keeper_finish(TAKE(session->keeper));
	waits_report(session->waits, session->report);
	probes_report_missed(session->selectors, session->report);
	if (!error && !totals.samples)
		suggest_children(session);
	if (!error)
		report_totals(session, &totals, bytes);
	return error;
}

struct error *record(const struct settings *settings, struct selectors *selectors, char **arguments,
		     struct report *report, struct command *command)
{
	struct session session = {
		.settings = settings,
		.selectors = selectors,
		.report = report,
		.command = command,
		.signals = -1,
	};
	struct error *error = run(&session, arguments);
	sigset_t all;

	/* From here on, nothing may come between this recorder and the removal of its probes. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	command_terminate(command);
	/* The stream ends first, since the kernel takes 50 ms or more to close each tracepoint. */
	error = error_first(error, destination_close(session.destination));
	if (is_standard_stream(settings->output_path))
		close(STDOUT_FILENO);
	waits_destroy(session.waits);
	drainer_destroy(session.drainer);
	switch_limit_destroy(session.switch_limit);
	backlog_destroy(session.backlog);
	counters_close(session.counters);
	probes_remove_unused(selectors);
	close_descriptor(&session.signals);
	control_close(&session.control);
	return error;
}
