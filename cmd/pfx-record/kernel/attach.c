#include "attach.h"

#include "base/map.h"
#include "os/procfs.h"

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
			if (!procfs_add_threads((pid_t)*pid, &tids) && !pass)
				return error_new("cannot attach to %u: no such process", *pid);
		vec_each(tid, &settings->tids) {
			if (!pass && !procfs_process_of((pid_t)*tid))
				return error_new("cannot attach to %u: no such thread", *tid);
			vec_push(&tids, *tid);
		}
		vec_each(tid, &tids) {
			if (map_get(&seen, *tid, 0))
				continue;
			map_put(&seen, *tid, 0, true);
			TRY(open_thread(context, (pid_t)*tid, pass || settings->pids.count > 1));
		}
	}
	return NULL;
}
