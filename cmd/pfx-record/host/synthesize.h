/* Records that the recorder makes up, mostly from /proc, for what the kernel did not report. */
#pragma once

#include "../kernel/recording.h"
#include "base/build_id.h"
#include "os/procfs.h"

/* The event whose layout such records have. Their id is 0. */
static inline const struct event *synthesized_layout(const struct recording *recording)
{
	return &recording->selectors->list.items[0].event;
}

/* A pid of -1 makes it a mapping of the kernel's. `id` may be empty. */
void synthesize_mapping(const struct event *layout, struct raw_origin origin,
			const struct procfs_mapping *mapping, const struct build_id *id,
			struct buffer *out);

void synthesize_comm(const struct recording *recording, struct raw_origin origin, const char *name,
		     struct buffer *out);
void synthesize_cgroup(const struct event *layout, uint64_t id, const char *name,
		       struct buffer *out);
/* Code that the kernel has generated, such as a BPF program. */
void synthesize_kernel_code(const struct event *layout, uint64_t address, uint32_t size,
			    const char *name, struct buffer *out);

/*
 * Adds the names of a process's threads, its mappings and, if they were asked for, its namespaces.
 * A time of 0 means before the recording.
 */
void synthesize_process(const struct recording *recording, pid_t pid, uint64_t time,
			struct buffer *out);

/*
 * The command's events are enabled inside its exec, before the kernel reports its name and while
 * its user registers still point at the recorder's call. This adds the name, and that one mapping.
 */
void synthesize_command(const struct recording *recording, struct buffer *out);

void synthesize_cgroups(const struct recording *recording, struct buffer *out);
void synthesize_vdso(struct buffer *out);
void synthesize_vdso32(struct buffer *out);
