#include "command.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/output.h"
#include "os/spawn.h"
#include "runtimes/environment.h"

/* The channel is closed by a successful exec. After a failed one, the errno is sent through it. */
static _Noreturn void wait_and_exec(int channel, const struct settings *settings,
				    const sigset_t *mask)
{
	const char *const *words = settings->command.items;
	char go;

	prctl(PR_SET_NAME, "pfx-exec");
	if (is_standard_stream(settings->output_path))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (settings_prepare_runtimes(settings))
		environment_enable_jit_names();
	if (read(channel, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(words[0], (char *const *)words);
		send(channel, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(1);
}

struct error *command_prepare(struct command *command, const struct settings *settings,
			      const sigset_t *mask)
{
	const char *const *words = settings->command.items;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno("cannot run %s", words[0]);
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_errno("cannot run %s", words[0]);
	if (!pid) {
		close(ours);
		wait_and_exec(theirs, settings, mask);
	}
	*command =
		(struct command){ .pid = pid, .channel = take_descriptor(&ours), .name = words[0] };
	return NULL;
}

struct error *command_start(struct command *command)
{
	AUTO_CLOSE int channel = take_descriptor(&command->channel);
	int failure;

	if (send(channel, "", 1, MSG_NOSIGNAL) != 1)
		return error_errno("cannot run %s", command->name);
	if (read(channel, &failure, sizeof(failure)) == sizeof(failure))
		return error_new("cannot run %s: %s", command->name, strerror(failure));
	return NULL;
}

bool command_has_ended(struct command *command)
{
	if (command->pid && waitpid(command->pid, &command->status, WNOHANG))
		command->pid = 0;
	return !command->pid;
}

void command_terminate(struct command *command)
{
	const uint64_t deadline = monotonic_now() + 2 * NS_PER_SECOND;

	if (command_has_ended(command))
		return;
	close_descriptor(&command->channel); /* if it was never started, that ends it */
	kill(command->pid, SIGTERM);
	kill(command->pid, SIGCONT);
	while (!command_has_ended(command) && monotonic_now() < deadline)
		usleep(1000);
	if (command->pid && !kill(command->pid, SIGKILL))
		spawn_wait(command->pid);
	command->pid = 0;
}

int command_pass_on_status(const struct command *command)
{
	if (!WIFSIGNALED(command->status))
		return WEXITSTATUS(command->status);
	int number = WTERMSIG(command->status);
	sigset_t set;

	prctl(PR_SET_DUMPABLE, 0); /* the core that matters is the command's */
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return 128 + number;
}
