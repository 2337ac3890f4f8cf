#include "decode/map_times.h"

#include <sys/stat.h>

#include "base/map.h"
#include "os/perf_clock.h"
#include "os/procfs.h"
#include "symtab/jit.h"

enum { FILES_MAX = 1 << 16 };

/* NTP corrects the other clocks by at most one part in this many, and leaves perf's clock alone. */
enum { DRIFT = 2000 };

/* All of these times are on the wall clock. */
struct file {
	uint64_t date; /* that its mappings get */
	uint64_t checked;
	uint64_t modified, changed; /* its mtime and ctime then; 0 if it was out of reach */
};

struct map_times {
	struct map by_file; /* by the path's hash and the inode: an index in `files`, plus one */
	VEC(struct file) files;
	uint64_t perf_now, wall_now;	 /* one moment on both clocks, once that has been needed */
	uint64_t uptime, wall_at_uptime; /* likewise, for CLOCK_MONOTONIC */
};

struct map_times *map_times_create(void)
{
	return xcalloc(1, sizeof(struct map_times));
}

void map_times_destroy(struct map_times *times)
{
	if (!times)
		return;
	map_release(&times->by_file);
	vec_release(&times->files);
	free(times);
}

/* How far perf's clock can be from CLOCK_MONOTONIC. Both count from the boot. */
static uint64_t clock_error(uint64_t time)
{
	return time / DRIFT + 50 * NS_PER_MS;
}

/* If this machine has been rebooted or suspended since, the result only gets later. */
static uint64_t bound_from_uptime(struct map_times *times, uint64_t time)
{
	uint64_t latest = time ? time + clock_error(time) : UINT64_MAX;

	if (latest >= times->uptime) {
		times->uptime = monotonic_now();
		times->wall_at_uptime = clock_now(CLOCK_REALTIME);
	}
	return times->wall_at_uptime - (times->uptime - MIN(latest, times->uptime));
}

/* A time on the wall clock that is not before this one in the recording. 0 if there is none. */
static uint64_t wall_time_bound(struct map_times *times, const struct host *host, bool is_here,
				uint64_t time)
{
	if (time && (host->flags & HOST_WALL_CLOCK))
		return time + host->wall_offset;
	uint64_t bound = is_here ? bound_from_uptime(times, time) : 0;

	return bound && host->ended_by ? MIN(bound, host->ended_by) : bound ?: host->ended_by;
}

/*
 * After days of uptime the bound is late by minutes. If the file changed in that margin, reading
 * perf's own clock tells whether that was before the mapping or after it.
 */
static uint64_t tighten_bound(struct map_times *times, const struct file *file, uint64_t time,
			      uint64_t bound)
{
	if (bound - file->modified > 2 * clock_error(time) &&
	    bound - file->changed > 2 * clock_error(time))
		return bound;
	if (times->wall_now < bound) {
		bool has_failed = times->wall_now && !times->perf_now; /* It would fail again. */

		times->perf_now = has_failed ? 0 : perf_clock_now();
		times->wall_now = clock_now(CLOCK_REALTIME);
	}
	uint64_t age = times->perf_now - time;

	return times->perf_now > time ? MIN(bound, times->wall_now - age + age / DRIFT) : bound;
}

static struct file *find_file(struct map_times *times, const struct sideband *mapping)
{
	uint64_t path = hash_bytes(bytes_of_string(mapping->name));
	uint64_t inode = mapping->mapping.identity.inode;
	uint64_t index = map_get(&times->by_file, path, inode);

	if (index)
		return &times->files.items[index - 1];
	if (times->files.count == FILES_MAX) {
		map_clear(&times->by_file);
		times->files.count = 0;
	}
	map_put(&times->by_file, path, inode, times->files.count + 1);
	return vec_add(&times->files);
}

/* Reads the file's times again, and returns whether they are new. */
static bool check_file(struct file *file, const struct sideband *mapping)
{
	AUTO_FREE char *in_container = procfs_path_in_root(mapping->pid, mapping->name);
	uint64_t inode = mapping->mapping.identity.inode, changed = file->changed;
	struct stat status;

	file->checked = clock_now(CLOCK_REALTIME);
	if ((stat(mapping->name, &status) || (inode && status.st_ino != inode)) &&
	    (stat(in_container, &status) || status.st_ino != inode))
		return false;
	file->modified = timespec_ns(status.st_mtim);
	file->changed = timespec_ns(status.st_ctim);
	return file->changed != changed;
}

static bool is_within(uint64_t time, uint64_t after, uint64_t until)
{
	return time > after && time <= until;
}

uint64_t map_times_date(struct map_times *times, const struct host *host,
			const struct sideband *mapping)
{
	/* perf inject writes these files along with its output, and backdates their mappings. */
	if (is_injected_path(mapping->name))
		return host->ended_by;
	uint64_t time = mapping->time == NO_TIME ? 0 : mapping->time;
	bool is_here = host_is_here(host);
	uint64_t bound = wall_time_bound(times, host, is_here, time);
	struct file *file = find_file(times, mapping);
	bool is_new = !file->date;

	/* A finished recording needs one look at each file, and a live one a look per mapping. */
	if (is_here && mapping->name[0] == '/' && !is_anonymous_path(mapping->name) &&
	    file->checked <= bound)
		is_new |= check_file(file, mapping);
	if (is_here && time && !(host->flags & HOST_WALL_CLOCK))
		bound = tighten_bound(times, file, time, bound);
	/* The margin keeps the jitter of reading two clocks from making new modules. */
	if (is_new || bound + NS_PER_MS < file->date ||
	    is_within(file->modified, file->date, bound) ||
	    is_within(file->changed, file->date, bound))
		file->date = bound;
	return file->date;
}
