/* Surviving a crash in code that is not ours: a user's filter, or a library that trusts its input.
 */
#pragma once

#include <stdbool.h>

/*
 * Calls `run`, and returns 0 or the number of the signal with which it crashed. Whatever it was
 * changing is then not to be trusted. Guards are for the main thread, and the innermost one counts.
 */
int run_guarded(void (*run)(void *context), void *context);

/* The same for a loop of our own, which sets the flag while it calls such code. */
int run_guarded_while(const volatile bool *is_exposed, void (*run)(void *context), void *context);
