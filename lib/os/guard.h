/* Surviving faults that are not ours: in a user's filter, a library, or a file that shrinks. */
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
 * For code that may start threads, and whose crash is the end of the run. A crash in such a thread
 * then only stops it, and sets `stray_crash` to the signal's number. Either kind may leave a lock
 * held for good, so after one in run_guarded_while() or in a thread, the process has a few seconds
 * to end. Then it writes `last_words`, which must stay in place, and exits with 1.
 */
void guard_threads(const char *last_words, volatile sig_atomic_t *stray_crash);

/* Makes a mapped file that shrinks read as zeros, instead of ending the process. */
void survive_shrinking_files(void);
