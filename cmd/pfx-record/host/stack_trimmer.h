/*
 * Ends each stack dump at its stack's outermost frame.
 *
 * The kernel copies on beyond that frame: into the program's environment, or whatever is mapped
 * after a thread's stack. Where the frame lies can be looked up for as long as the thread lives.
 */
#pragma once

#include "../kernel/recording.h"

/* The recording outlives the trimmer. */
struct stack_trimmer *stack_trimmer_create(const struct recording *recording);
void stack_trimmer_destroy(struct stack_trimmer *trimmer);

/* Changes a batch of records in place. It reads /proc, and so may block. */
void stack_trimmer_apply(struct stack_trimmer *trimmer, struct buffer *records);
