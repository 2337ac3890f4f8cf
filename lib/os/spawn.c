#include "os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"

struct error *spawn(const char *const *words, const struct passed_descriptor *passed, size_t count,
		    pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t defaults, none;
	int spare = STDERR_FILENO + 1;

	for (size_t i = 0; i < count; i++)
		spare = MAX(spare, MAX(passed[i].ours, passed[i].theirs) + 1);
	posix_spawn_file_actions_init(&actions);
	/* By way of spare numbers, since one's place may be where another still is. */
	for (size_t i = 0; i < count; i++)
		posix_spawn_file_actions_adddup2(&actions, passed[i].ours, spare + (int)i);
	for (size_t i = 0; i < count; i++) {
		posix_spawn_file_actions_adddup2(&actions, spare + (int)i, passed[i].theirs);
		posix_spawn_file_actions_addclose(&actions, spare + (int)i);
	}
	sigemptyset(&none);
	sigemptyset(&defaults);
	sigaddset(&defaults, SIGPIPE);
	sigaddset(&defaults, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
	int failure =
		posix_spawnp(pid, words[0], &actions, &attributes, (char *const *)words, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure ? error_new("cannot run %s: %s", words[0],
				   failure == ENOENT ? "it is not installed, or not in PATH"
						     : strerror(failure))
		       : NULL;
}

int spawn_wait(pid_t pid)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

struct error *run_for_output(const char *const *words, struct buffer *out)
{
	AUTO_CLOSE int file = file_in_memory("output", bytes_of(NULL, 0));
	pid_t pid;

	if (file < 0)
		return error_errno("cannot run %s", words[0]);
	TRY(spawn(words, &(struct passed_descriptor){ file, STDOUT_FILENO }, 1, &pid));
	if (spawn_wait(pid))
		return error_new("%s failed", words[0]);
	return !lseek(file, 0, SEEK_SET) && file_read_rest(file, out)
		       ? NULL
		       : error_errno("cannot read the output of %s", words[0]);
}
