/*
 * Notices CPUs that come online. The kernel refuses CPU-wide events on an offline CPU, and does not
 * bring back those of a CPU that has been offline, as all but one are during a suspend.
 *
 * The watch has a thread of its own, because opening events can block while CPUs change.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Is called on the watch's thread. */
typedef void hotplug_handler(void *context, uint32_t cpu);

/* Create it before opening the events, so that no change falls between the two. */
struct hotplug *hotplug_create(const u32_vec *cpus, const u32_vec *online);
MUST_CHECK struct error *hotplug_start(struct hotplug *hotplug, hotplug_handler *handle,
				       void *context);
/* Waits for a call of the handler that is under way. */
void hotplug_destroy(struct hotplug *hotplug);
