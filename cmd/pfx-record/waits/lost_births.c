#include "lost_births.h"

/* A time in the range, or 0 if the thread was not born in it. */
static uint64_t birth_within(struct procfs_stat stat, struct time_range range)
{
	uint64_t birth = stat.start_time + clock_now(range.clock) - clock_now(CLOCK_BOOTTIME);

	if (!stat.start_time || birth + procfs_tick() < range.from || birth > range.until)
		return 0;
	return MAX(birth, range.from);
}

static void add_if_born_within(struct ledger *ledger, struct thread_ids thread,
			       struct time_range range)
{
	if (ledger_has_thread(ledger, thread.tid))
		return;
	struct procfs_stat stat = procfs_read_stat(thread.tid);
	uint64_t birth = birth_within(stat, range);

	if (birth && !stat.is_exiting)
		ledger_add_thread(ledger, thread, birth);
}

void check_for_lost_birth(struct ledger *ledger, struct thread_ids thread, struct time_range range)
{
	if (ledger_has_thread(ledger, thread.tid))
		return;
	/* A thread that calls exec takes over both the tid and the time of birth of its leader. */
	if (thread.tid == thread.pid)
		vec_each(account, ledger_accounts(ledger))
			if (account->thread.pid == thread.pid)
				return;
	add_if_born_within(ledger, thread, range);
}

/* Adds the processes that have accounts, and their descendants that were born in the range. */
static void list_followed(struct ledger *ledger, struct time_range range, u32_vec *pids)
{
	AUTO(map_release) struct map followed = {};
	AUTO_VEC u32_vec all = {}, newborns = {};

	vec_each(account, ledger_accounts(ledger))
		map_put(&followed, account->thread.pid, 0, true);
	procfs_add_processes(&all);
	vec_each(pid, &all) {
		if (map_get(&followed, *pid, 0))
			vec_push(pids, *pid);
		else if (birth_within(procfs_read_stat((pid_t)*pid), range))
			vec_push(&newborns, *pid);
	}
	procfs_add_descendants(&followed, &newborns, pids);
}

void find_lost_births(struct ledger *ledger, const struct settings *settings,
		      struct time_range range)
{
	AUTO_VEC u32_vec pids = {}, tids = {};

	if (settings_target_cpus(settings))
		procfs_add_processes(&pids);
	else
		list_followed(ledger, range, &pids);
	vec_each(pid, &pids) {
		tids.count = 0;
		procfs_add_threads((pid_t)*pid, &tids);
		vec_each(tid, &tids)
			add_if_born_within(
				ledger,
				(struct thread_ids){ .pid = (pid_t)*pid, .tid = (pid_t)*tid },
				range);
	}
}
