/* Surviving faults that are not ours: in a user's filter, a library, or a file that shrinks. */
#pragma once

#include <stdbool.h>

/*
 * Calls `run`, and returns 0 or the number of the signal with which it crashed. Whatever it was
 * changing is then not to be trusted. Guards are for the main thread, and the innermost one counts.
 */
int run_guarded(void (*run)(void *context), void *context);

/* The same for a loop of our own, which sets the flag while it calls such code. */
int run_guarded_while(const volatile bool *is_exposed, void (*run)(void *context), void *context);

/* Makes a mapped file that shrinks read as zeros, instead of ending the process. */
void survive_shrinking_files(void);
