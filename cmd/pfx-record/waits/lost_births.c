#include "lost_births.h"

struct period {
	clockid_t clock; /* the recording's */
	uint64_t from, until;
};

/* A time in the period, or 0 if the thread is ending or was not born in it. */
static uint64_t birth_within(pid_t tid, struct period period)
{
	struct procfs_stat stat = procfs_read_stat(tid);
	uint64_t birth = stat.start_time + clock_now(period.clock) - clock_now(CLOCK_BOOTTIME);

	if (stat.is_exiting || birth + procfs_tick() < period.from || birth > period.until)
		return 0;
	return MAX(birth, period.from);
}

/* Adds the processes that have accounts, and their descendants that were born in the period. */
static void list_followed(struct ledger *ledger, struct period period, u32_vec *pids)
{
	AUTO(map_release) struct map followed = {};
	AUTO_VEC u32_vec all = {}, newborns = {};

	vec_each(account, ledger_accounts(ledger))
		map_put(&followed, account->thread.pid, 0, true);
	procfs_add_processes(&all);
	vec_each(pid, &all) {
		if (map_get(&followed, *pid, 0))
			vec_push(pids, *pid);
		else if (birth_within((pid_t)*pid, period))
			vec_push(&newborns, *pid);
	}
	procfs_add_descendants(&followed, &newborns, pids);
}

void find_lost_births(struct ledger *ledger, const struct settings *settings, uint64_t from,
		      uint64_t until)
{
	const struct period period = { .clock = settings->clock, .from = from, .until = until };
	AUTO_VEC u32_vec pids = {}, tids = {};

	if (settings_target_cpus(settings))
		procfs_add_processes(&pids);
	else
		list_followed(ledger, period, &pids);
	vec_each(pid, &pids) {
		tids.count = 0;
		procfs_add_threads((pid_t)*pid, &tids);
		vec_each(tid, &tids) {
			struct thread_ids thread = { .pid = (pid_t)*pid, .tid = (pid_t)*tid };
			uint64_t birth = ledger_has_thread(ledger, thread.tid)
						 ? 0
						 : birth_within(thread.tid, period);

			if (birth)
				ledger_add_thread(ledger, thread, birth);
		}
	}
}
