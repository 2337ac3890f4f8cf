#include "node_logs.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "os/procfs.h"

void node_logs_init(struct node_logs *logs)
{
	/* The times of files come from a coarser clock. */
	*logs = (struct node_logs){ .not_before = clock_now(CLOCK_REALTIME) - NS_PER_SECOND };
}

void node_logs_note_process(struct node_logs *logs, pid_t pid, bool is_of_command)
{
	if (map_get(&logs->noted, pid, 0))
		return;
	AUTO_FREE char *link = xasprintf("/proc/%d/cwd", pid);
	AUTO_FREE char *directory = is_of_command ? realpath(link, NULL) : NULL;
	AUTO_FREE char *status = file_read_text("/proc/%d/status", pid);

	map_put(&logs->noted, pid, 0, true);
	map_put(&logs->own_pids, status ? procfs_status_number(status, "NSpid", pid) : pid, 0,
		true);
	/* A process that has ended already was most likely in the recorder's directory. */
	strings_add(&logs->directories, bytes_of_string("."));
	if (directory)
		strings_add(&logs->directories, bytes_of_string(directory));
}

/* The logs of --prof and its relatives list code or libraries from their start. */
static bool is_unwanted(const struct node_logs *logs, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	char start[16 * KIB] = {};
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && timespec_ns(status.st_mtim) >= logs->not_before &&
	       read(fd, start, sizeof(start) - 1) >= 0 && !strstr(start, "\ncode-creation,") &&
	       !strstr(start, "\nshared-library,");
}

static void remove_in(const struct node_logs *logs, const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (fnmatch("isolate-0x*-[0-9]*-v8.log", entry->d_name, 0))
			continue;
		const char *pid = strchr(entry->d_name + strlen("isolate-"), '-') + 1;
		AUTO_FREE char *log = xasprintf("%s/%s", path, entry->d_name);

		if (map_get(&logs->own_pids, strtoul(pid, NULL, 10), 0) && is_unwanted(logs, log))
			unlink(log);
	}
	closedir(directory);
}

void node_logs_remove(struct node_logs *logs)
{
	vec_each(directory, &logs->directories.list) {
		AUTO_FREE char *path = bytes_dup(*directory);

		remove_in(logs, path);
	}
	map_release(&logs->noted);
	map_release(&logs->own_pids);
	strings_release(&logs->directories);
}
