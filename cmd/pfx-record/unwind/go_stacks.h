/*
 * Go leaves a goroutine's stack to call the vDSO, C or its own scheduler, so a dump lacks the
 * goroutine's frames. But Go keeps frame pointers, and the kernel has followed them there.
 */
#pragma once

#include "resolve/unwind/walk.h"

/*
 * For a walk that has ended with TRUNCATED_OTHER_STACK: those of the kernel's return addresses
 * that lie beyond the current frame. There are none unless they lead to the root of a stack.
 * `frame_pointer` is the one that was sampled.
 */
struct bytes go_stacks_find_callers(const struct stack_walk *walk, uint64_t frame_pointer,
				    struct bytes return_addresses);
