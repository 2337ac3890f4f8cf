/* Recovers from crashes in a user's filter or a library, and from a mapped file that shrinks. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/*
 * Calls `run`, and returns 0 or the number of the signal with which it crashed. Whatever it was
 * changing is then not to be trusted. Guards are for the main thread, and the innermost one counts.
 */
int run_guarded(void (*run)(void *context), void *context);

/* The same for a loop of our own, which sets the flag while it calls such code. */
int run_guarded_while(const volatile bool *is_exposed, void (*run)(void *context), void *context);

/*
 * For code that may start threads. A crash in such a thread stops only that thread, and sets
 * `stray_crash` to the signal's number. A crash may leave a lock held forever, so after one in a
 * thread or in run_guarded_while() the process has only a few seconds to finish. After that it
 * prints `crash_message`, which must stay in place, and exits with status 1.
 */
void guard_threads(const char *crash_message, volatile sig_atomic_t *stray_crash);

/* Makes a mapped file that shrinks read as zeros, instead of ending the process. */
void survive_shrinking_files(void);
