/* Records of what was there before the recording began, made up in the kernel's own forms. */
#pragma once

#include "../kernel/recording.h"
#include "base/build_id.h"
#include "os/procfs.h"

/* The event whose layout such records have. Their time and their id are 0. */
static inline const struct event *synthesized_layout(const struct recording *recording)
{
	return &recording->selectors->list.items[0].event;
}

/* Adds the trailer to a record of the kernel's kind, and ends it. */
void synthesize_end(const struct event *layout, pid_t pid, pid_t tid, size_t start,
		    struct buffer *out);

/* `mode` is PERF_RECORD_MISC_USER or _KERNEL. `id` may be empty. */
void synthesize_mapping(const struct event *layout, unsigned mode, pid_t pid,
			const struct procfs_mapping *mapping, const struct build_id *id,
			struct buffer *out);

/* The processes that were running already, and are recorded. */
void synthesize_list_processes(const struct recording *recording, u32_vec *pids);
/* Its threads' names, its mappings and, if asked for, its namespaces. */
void synthesize_process(const struct recording *recording, pid_t pid, struct buffer *out);

void synthesize_cgroups(const struct recording *recording, struct buffer *out);
void synthesize_vdso(struct buffer *out);
