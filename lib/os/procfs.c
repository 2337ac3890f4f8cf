#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/file.h"

static bool add_numbers(const char *path, u32_vec *numbers)
{
	DIR *directory = opendir(path);

	if (!directory)
		return false;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			vec_push(numbers, strtoul(entry->d_name, NULL, 10));
	closedir(directory);
	return true;
}

void procfs_add_processes(u32_vec *pids)
{
	add_numbers("/proc", pids);
}

bool procfs_add_threads(pid_t pid, u32_vec *tids)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

	return add_numbers(path, tids);
}

long procfs_status_number(const char *status, const char *label, long otherwise)
{
	AUTO_FREE char *start = xasprintf("\n%s:", label);
	const char *line = strstr(status, start);
	const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;

	return tab ? strtol(tab, NULL, 10) : otherwise;
}

uint64_t procfs_tick(void)
{
	return NS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

struct procfs_stat procfs_read_stat(pid_t tid)
{
	enum { STATE = 3, PARENT, FLAGS = 9, START_TIME = 22 }; /* their numbers in proc(5) */
	enum { EXITING = 4 };					/* the kernel's PF_EXITING */
	/* The file of the whole process would add up the times of all its threads. */
	AUTO_FREE char *text = file_read_text("/proc/%d/task/%d/stat", tid, tid);
	const char *at = text ? strrchr(text, ')') : NULL; /* the end of the second field */
	struct procfs_stat stat = { .is_exiting = true };

	for (int field = STATE; field <= START_TIME && at && (at = strchr(at, ' ')); field++) {
		at++;
		if (field == STATE)
			stat.is_runnable = *at == 'R';
		else if (field == PARENT)
			stat.parent = (pid_t)strtol(at, NULL, 10);
		else if (field == FLAGS)
			stat.is_exiting = strtoul(at, NULL, 10) & EXITING;
		else if (field == START_TIME)
			stat.start_time = strtoull(at, NULL, 10) * procfs_tick();
	}
	return stat;
}

void procfs_add_descendants(struct map *family, const u32_vec *candidates, u32_vec *added)
{
	AUTO_VEC u32_vec parents = {};

	vec_each(pid, candidates)
		vec_push(&parents, procfs_read_stat((pid_t)*pid).parent);
	/* Most children have a higher pid than their parents, so this takes few passes. */
	for (size_t before = 0; family->count != before;) {
		before = family->count;
		for (size_t i = 0; i < parents.count; i++) {
			uint32_t pid = candidates->items[i];

			if (!map_get(family, pid, 0) && map_get(family, parents.items[i], 0)) {
				map_put(family, pid, 0, true);
				vec_push(added, pid);
			}
		}
	}
}

bool procfs_read_schedule(pid_t tid, struct procfs_schedule *schedule)
{
	AUTO_FREE char *text = file_read_text("/proc/%d/schedstat", tid);
	char *at = text;

	if (!text)
		return false;
	schedule->running = strtoull(at, &at, 10);
	schedule->queued = strtoull(at, &at, 10);
	schedule->runs = strtoull(at, &at, 10);
	return true;
}

pid_t procfs_process_of(pid_t tid)
{
	AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);

	return status ? (pid_t)procfs_status_number(status, "Tgid", 0) : 0;
}

bool procfs_task_is_gone(pid_t tid)
{
	return tid > 0 && kill(tid, 0) && errno == ESRCH;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
bool procfs_next_mapping(char **text, struct procfs_mapping *mapping)
{
	char *at = strsep(text, "\n");

	if (!at || !strchr(at, ':'))
		return false;
	*mapping = (struct procfs_mapping){ .start = strtoull(at, &at, 16) };
	mapping->end = strtoull(at + 1, &at, 16);
	mapping->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
			      (at[3] == 'x' ? PROT_EXEC : 0);
	mapping->flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mapping->offset = strtoull(at + 5, &at, 16);
	mapping->major = strtoul(at, &at, 16);
	mapping->minor = strtoul(at + 1, &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	mapping->path = at + strspn(at, " ");
	return true;
}

char *procfs_path_in_root(pid_t pid, const char *path)
{
	return xasprintf("/proc/%d/root%s", pid, path);
}

char *procfs_path_of_mapping(pid_t pid, uint64_t start, uint64_t end)
{
	return xasprintf("/proc/%d/map_files/%lx-%lx", pid, start, end);
}

char *procfs_cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	char *root = NULL;

	if (!mounts)
		return NULL;
	/* A version 1 hierarchy with the controller takes it away from version 2. */
	for (const struct mntent *mount; (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "cgroup")
			    ? !!hasmntopt(mount, "perf_event")
			    : !root && !strcmp(mount->mnt_type, "cgroup2"))
			string_replace(&root, mount->mnt_dir);
	endmntent(mounts);
	return root;
}
