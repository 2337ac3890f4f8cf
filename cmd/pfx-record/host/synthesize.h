/* Records in the kernel's own forms, made up from /proc for what the kernel did not report. */
#pragma once

#include "../kernel/recording.h"
#include "base/build_id.h"
#include "os/procfs.h"

/* The event whose layout such records have. Their id is 0. */
static inline const struct event *synthesized_layout(const struct recording *recording)
{
	return &recording->selectors->list.items[0].event;
}

/* Adds the trailer to a record of the kernel's kind, and ends it. */
void synthesize_end(const struct event *layout, struct raw_origin origin, size_t start,
		    struct buffer *out);

/* A pid of -1 makes it a mapping of the kernel's. `id` may be empty. */
void synthesize_mapping(const struct event *layout, struct raw_origin origin,
			const struct procfs_mapping *mapping, const struct build_id *id,
			struct buffer *out);

/* The processes that were running already, and are recorded. */
void synthesize_list_processes(const struct recording *recording, u32_vec *pids);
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
