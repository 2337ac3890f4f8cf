/* How the process gets its memory. */
#pragma once

/*
 * A run is often over in 50 ms, of which page faults would take a fifth. This keeps freed memory in
 * the heap for reuse. Huge pages would gain a little more, but a virtual machine may have given the
 * free ones back to its host, and then each costs milliseconds.
 */
void tune_malloc(void);
