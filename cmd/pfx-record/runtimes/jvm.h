/*
 * Asks a running HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does.
 *
 * The request goes to a socket in the JVM's own /tmp, which may be a container's. A JVM opens that
 * socket when it gets SIGQUIT and finds a certain file. Since SIGQUIT ends most programs, it is
 * sent only to one that is seen to be a fully started JVM of the `java` launcher, and only once.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The option with which a JVM needs no signal. */
#define JVM_LISTENS_AT_START "-XX:+StartAttachListener"

/* Start with only the pid set. */
struct jvm {
	pid_t pid;
	bool was_signalled;
	pid_t listener; /* the thread that answers, once it has */
};

/* Returns when the map is whole, or after a few seconds with an error. */
MUST_CHECK struct error *jvm_write_perf_map(struct jvm *jvm);

/* Whether it has exited, even if its parent has not waited for it yet. */
bool jvm_has_ended(const struct jvm *jvm);
