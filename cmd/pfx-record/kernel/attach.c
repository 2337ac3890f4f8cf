#include "attach.h"

#include <unistd.h>

#include "base/buffer.h"
#include "base/map.h"
#include "os/procfs.h"

static void drop_missing(u32_vec *ids, struct buffer *missing)
{
	size_t kept = 0;

	vec_each(id, ids) {
		if (procfs_process_of((pid_t)*id))
			ids->items[kept++] = *id;
		else
			buffer_printf(missing, "%s%u", missing->size ? ", " : "", *id);
	}
	ids->count = kept;
}

struct error *attach_drop_missing(struct settings *settings, struct report *report)
{
	const char *kind = settings->pids.count ? "process" : "thread";
	AUTO(buffer_release) struct buffer missing = {};

	drop_missing(&settings->pids, &missing);
	drop_missing(&settings->tids, &missing);
	if (!missing.size)
		return NULL;
	if (!settings_attach(settings))
		return error_new("cannot attach to %s: no such %s", buffer_string(&missing), kind);
	report_notice(report, "cannot attach to %s: no such %s; the others are recorded",
		      buffer_string(&missing), kind);
	return NULL;
}

void attach_list_descendants(const struct settings *settings, u32_vec *pids)
{
	AUTO(map_release) struct map family = {};
	AUTO_VEC u32_vec all = {}, others = {};
	const uint32_t self = getpid();

	vec_each(pid, &settings->pids)
		map_put(&family, procfs_process_of((pid_t)*pid) ?: (pid_t)*pid, 0, true);
	procfs_add_processes(&all);
	vec_each(pid, &all)
		if (*pid != self)
			vec_push(&others, *pid);
	procfs_add_descendants(&family, &others, pids);
}

void attach_list_processes(const struct settings *settings, u32_vec *pids)
{
	if (settings_target_cpus(settings))
		procfs_add_processes(pids);
	vec_each(pid, &settings->pids)
		vec_push(pids, procfs_process_of((pid_t)*pid));
	vec_each(tid, &settings->tids)
		vec_push(pids, procfs_process_of((pid_t)*tid));
	if (settings->children)
		attach_list_descendants(settings, pids);
}

static void add_threads_of_descendants(const struct settings *settings, u32_vec *tids)
{
	AUTO_VEC u32_vec pids = {};

	attach_list_descendants(settings, &pids);
	vec_each(pid, &pids)
		procfs_add_threads((pid_t)*pid, tids);
}

/*
 * A new thread inherits events only if its creator has them by then. So the threads are listed
 * again until there is no new one. duplicates.c deals with those that get the events twice.
 */
struct error *attach_to_threads(const struct settings *settings, thread_opener *open_thread,
				void *context)
{
	enum { PASSES_MAX = 10 };
	AUTO(map_release) struct map seen = {};
	AUTO_VEC u32_vec tids = {};

	for (size_t pass = 0, before = SIZE_MAX; pass < PASSES_MAX && seen.count != before;
	     pass++) {
		before = seen.count;
		tids.count = 0;
		vec_each(pid, &settings->pids)
			procfs_add_threads((pid_t)*pid, &tids);
		if (settings->children)
			add_threads_of_descendants(settings, &tids);
		vec_each(tid, &settings->tids)
			vec_push(&tids, *tid);
		vec_each(tid, &tids) {
			if (map_get(&seen, *tid, 0))
				continue;
			map_put(&seen, *tid, 0, true);
			TRY(open_thread(context, (pid_t)*tid,
					pass || settings->pids.count > 1 || settings->children));
		}
	}
	return NULL;
}
