/*
 * The command that is run. It is forked first and held before its exec, until the events are open.
 */
#pragma once

#include <signal.h>

#include "events/settings.h"

struct command {
	pid_t pid;   /* 0 if there is none, or once it has been waited for */
	int channel; /* a socket on which the child waits for the word to exec; -1 afterwards */
	const char *name;
	int status; /* as waitpid() gave it */
};

/* The command gets `mask` as its signal mask. */
MUST_CHECK struct error *command_prepare(struct command *command, const struct settings *settings,
					 const sigset_t *mask);
/* Returns once the exec has succeeded or failed. */
MUST_CHECK struct error *command_start(struct command *command);

/* Does not block. A command that is merely stopped has not ended. */
bool command_has_ended(struct command *command);

/* If it is still running, sends it SIGTERM, and SIGKILL two seconds later. */
void command_terminate(struct command *command);

/*
 * If a signal killed the command, kills this process with the same one. Otherwise returns its
 * status.
 */
int command_pass_on_status(const struct command *command);
