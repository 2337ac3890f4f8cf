/*
 * Surviving a crash in code that is not ours: a user's filter, or a library that trusts its input.
 */
#pragma once

/*
 * Calls `run`, and returns 0 or the number of the signal with which it crashed. Whatever it was
 * changing is then not to be trusted. Cheap enough for every sample. Guards do not nest, and
 * are for the main thread.
 */
int run_guarded(void (*run)(void *context), void *context);
