#include "node_logs.h"

#include <dirent.h>
#include <fnmatch.h>
#include <unistd.h>

#include "os/file.h"

void node_logs_note_process(struct node_logs *logs, pid_t pid, bool is_of_command)
{
	if (map_get(&logs->pids, pid, 0))
		return;
	AUTO_FREE char *link = xasprintf("/proc/%d/cwd", pid);
	AUTO_FREE char *directory = is_of_command ? realpath(link, NULL) : NULL;

	map_put(&logs->pids, pid, 0, true);
	/* A process that has ended already was most likely in the recorder's directory. */
	strings_add(&logs->directories, bytes_of_string("."));
	if (directory)
		strings_add(&logs->directories, bytes_of_string(directory));
}

/* The logs of --prof and its relatives list code or libraries from their start. */
static bool is_unwanted(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	char start[16 * KIB] = {};

	return fd >= 0 && read(fd, start, sizeof(start) - 1) >= 0 &&
	       !strstr(start, "\ncode-creation,") && !strstr(start, "\nshared-library,");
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

		if (map_get(&logs->pids, strtoul(pid, NULL, 10), 0) && is_unwanted(log))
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
	map_release(&logs->pids);
	strings_release(&logs->directories);
}
