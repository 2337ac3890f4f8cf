#include "binary_keeper.h"

#include <pthread.h>
#include <sys/resource.h>

#include "file_ids.h"
#include "os/file.h"
#include "os/thread.h"
#include "symtab/binary_cache.h"
#include "symtab/elf.h"

struct held_file {
	int fd;
	uint64_t mapped_at; /* the latest time at which it is known to have been mapped */
};

struct request {
	struct build_id key;
	int fd; /* -1 unless the file was held */
	struct raw_mapping mapping;
	char *path;
};

struct binary_keeper {
	const struct settings *settings;
	struct report *report;
	size_t descriptors_max;

	pthread_mutex_t lock; /* for the fields down to the blank line */
	pthread_cond_t has_changed;
	struct map held; /* held_files, by build_id_hash() */
	VEC(struct request) requests;
	bool is_finishing;
	struct os_thread thread; /* It starts with the first request. */

	bool has_given_notice; /* belongs to that thread */
};

struct binary_keeper *binary_keeper_create(const struct settings *settings, struct report *report)
{
	struct binary_keeper *keeper = xcalloc(1, sizeof(*keeper));
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	*keeper = (struct binary_keeper){ .settings = settings,
					  .report = report,
					  .descriptors_max = limit.rlim_cur / 4,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .has_changed = PTHREAD_COND_INITIALIZER };
	return keeper;
}

/* Returns false if the binary is not held. */
static bool renew(struct binary_keeper *keeper, const struct build_id *key, uint64_t time)
{
	struct held_file *file = map_get_pointer(&keeper->held, build_id_hash(key), 0);

	if (file)
		file->mapped_at = MAX(file->mapped_at, time);
	return file;
}

void binary_keeper_renew(struct binary_keeper *keeper, const struct build_id *key, uint64_t time)
{
	pthread_mutex_lock(&keeper->lock);
	renew(keeper, key, time);
	pthread_mutex_unlock(&keeper->lock);
}

static bool has_key(int fd, const struct build_id *key)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO_ELF struct elf_file *file = fd < 0 ? NULL : elf_file_open(path);

	if (!file)
		return false;
	struct build_id own = binary_cache_key(&file->build_id,
					       file->build_id.size ? 0 : elf_file_checksum(file));

	return build_id_matches(&own, key);
}

/* Returns -1 if no path leads to the binary any more. */
static int open_binary(const struct build_id *key, const struct raw_mapping *mapping,
		       const char *path)
{
	AUTO(string_vec_release) string_vec paths = {};

	file_ids_list_paths(mapping, path, &paths);
	vec_each(candidate, &paths) {
		AUTO_CLOSE int fd = file_open_regular(*candidate);

		if (has_key(fd, key))
			return take_descriptor(&fd);
	}
	return -1;
}

void binary_keeper_hold(struct binary_keeper *keeper, const struct build_id *key,
			const struct raw_mapping *mapping, const char *path)
{
	uint64_t now = clock_now(keeper->settings->clock);

	pthread_mutex_lock(&keeper->lock);
	bool opens = !renew(keeper, key, now) &&
		     keeper->held.count + keeper->requests.count < keeper->descriptors_max;

	pthread_mutex_unlock(&keeper->lock);
	int fd = opens ? open_binary(key, mapping, path) : -1;

	if (fd < 0)
		return;
	struct held_file *file = xcalloc(1, sizeof(*file));

	*file = (struct held_file){ .fd = fd, .mapped_at = now };
	pthread_mutex_lock(&keeper->lock);
	map_put_pointer(&keeper->held, build_id_hash(key), 0, file);
	pthread_mutex_unlock(&keeper->lock);
}

void binary_keeper_expire(struct binary_keeper *keeper, uint64_t time)
{
	pthread_mutex_lock(&keeper->lock);
	AUTO(map_release) struct map all = keeper->held;

	keeper->held = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		struct held_file *file = entry->pointer;

		if (file->mapped_at >= time) {
			map_put_pointer(&keeper->held, entry->a, 0, file);
		} else {
			close_descriptor(&file->fd);
			free(file);
		}
	}
	pthread_mutex_unlock(&keeper->lock);
}

static void serve(struct binary_keeper *keeper, struct request *request)
{
	AUTO_FREE char *path = request->path;
	AUTO_CLOSE int held = request->fd; /* which may have been overwritten since */
	AUTO_CLOSE int fd = has_key(held, &request->key)
				    ? take_descriptor(&held)
				    : open_binary(&request->key, &request->mapping, path);
	AUTO_FREE char *kept = fd < 0 ? binary_cache_find(&request->key) : NULL;
	struct error *error = NULL;

	if (fd >= 0)
		error = binary_cache_store(&request->key, fd, keeper->settings->cache_size);
	else if (!kept)
		error = error_new("it has been overwritten or removed");
	if (error && !keeper->has_given_notice)
		report_notice(keeper->report, "cannot keep a copy of %s: %s", path, error->message);
	keeper->has_given_notice |= !!error;
	error_destroy(error);
}

static void *run(void *context)
{
	struct binary_keeper *keeper = context;

	pthread_mutex_lock(&keeper->lock);
	while (keeper->requests.count || !keeper->is_finishing) {
		if (!keeper->requests.count) {
			pthread_cond_wait(&keeper->has_changed, &keeper->lock);
			continue;
		}
		struct request request = keeper->requests.items[--keeper->requests.count];

		pthread_mutex_unlock(&keeper->lock);
		serve(keeper, &request);
		pthread_mutex_lock(&keeper->lock);
	}
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

void binary_keeper_keep(struct binary_keeper *keeper, const struct build_id *key, pid_t pid,
			const struct mapping *mapping)
{
	pthread_mutex_lock(&keeper->lock);
	AUTO_FREE struct held_file *file = map_get_pointer(&keeper->held, build_id_hash(key), 0);

	if (file)
		map_remove(&keeper->held, build_id_hash(key), 0);
	vec_push(&keeper->requests,
		 (struct request){ .key = *key,
				   .fd = file ? file->fd : -1,
				   .mapping = { .pid = pid,
						.address = mapping->start,
						.size = mapping->end - mapping->start },
				   .path = xstrdup(mapping->module->path) });
	if (!keeper->thread.is_running)
		os_thread_try_start(&keeper->thread, run, keeper);
	pthread_mutex_unlock(&keeper->lock);
	pthread_cond_signal(&keeper->has_changed);
}

void binary_keeper_finish(struct binary_keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->is_finishing = true;
	pthread_mutex_unlock(&keeper->lock);
	pthread_cond_signal(&keeper->has_changed);
	if (!os_thread_join(&keeper->thread))
		run(keeper);
	binary_keeper_expire(keeper, UINT64_MAX);
	vec_release(&keeper->requests);
	free(keeper);
}
