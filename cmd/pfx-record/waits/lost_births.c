#include "lost_births.h"

/* A time on the recording's clock, or 0 if the thread is ending or was not born in the range. */
static uint64_t birth_within(struct procfs_stat stat, clockid_t clock, uint64_t from,
			     uint64_t until)
{
	uint64_t birth = stat.start_time + clock_now(clock) - clock_now(CLOCK_BOOTTIME);

	if (stat.is_exiting || birth + procfs_tick() < from || birth > until)
		return 0;
	return MAX(birth, from);
}

void find_lost_births(struct ledger *ledger, const struct settings *settings, uint64_t from,
		      uint64_t until)
{
	AUTO(map_release) struct map followed = {};
	AUTO_VEC u32_vec pids = {}, tids = {};

	vec_each(account, ledger_accounts(ledger))
		map_put(&followed, account->thread.pid, 0, true);
	procfs_add_processes(&pids);
	/* They are in the order of their ids, so parents come first until the ids wrap. */
	vec_each(pid, &pids) {
		if (!settings_target_cpus(settings) && !map_get(&followed, *pid, 0)) {
			struct procfs_stat stat = procfs_read_stat((pid_t)*pid);

			if (!map_get(&followed, stat.parent, 0) ||
			    !birth_within(stat, settings->clock, from, until))
				continue;
			map_put(&followed, *pid, 0, true);
		}
		tids.count = 0;
		procfs_add_threads((pid_t)*pid, &tids);
		vec_each(tid, &tids) {
			struct thread_ids thread = { .pid = (pid_t)*pid, .tid = (pid_t)*tid };
			uint64_t birth = ledger_has_thread(ledger, thread.tid)
						 ? 0
						 : birth_within(procfs_read_stat(thread.tid),
								settings->clock, from, until);

			if (birth)
				ledger_add_thread(ledger, thread, birth);
		}
	}
}
