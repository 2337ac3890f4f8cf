#include "resolve/find/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_TIMEOUT "4" /* seconds; libdebuginfod's own is 90, three times over */

struct downloader {
	struct report *report;
	bool is_off; /* there is no server, or one has failed to answer */
	debuginfod_client *client;
	__typeof__(debuginfod_find_debuginfo) *find[2]; /* by enum download */
	__typeof__(debuginfod_end) *end;

	/* These are about the current request. */
	const char *name;
	uint64_t started, deadline;
	bool was_announced, was_cancelled;
};

/* The library's own way to pass a context is one more function to look up. */
static _Thread_local struct downloader *active;

struct downloader *downloader_create(struct report *report)
{
	struct downloader *downloader = xcalloc(1, sizeof(*downloader));
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	*downloader = (struct downloader){ .report = report, .is_off = !urls || !*urls };
	if (!downloader->is_off) { /* now, while there is no other thread */
		setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, USUAL_TIMEOUT, false);
		setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
	}
	return downloader;
}

void downloader_destroy(struct downloader *downloader)
{
	if (downloader && downloader->client)
		downloader->end(downloader->client);
	free(downloader);
}

/* Before any data has come, `done` merely counts the calls and `total` is 0. */
static int show_progress(debuginfod_client *client, long done, long total)
{
	uint64_t now = monotonic_now();
	bool is_receiving = total > 0 || done > (long)(64 * KIB);

	if (!active->was_announced && (is_receiving || now - active->started > NS_PER_SECOND / 2)) {
		report_notice(active->report, "%s debuginfod for %s",
			      is_receiving ? "downloading from" : "waiting for", active->name);
		active->was_announced = true;
	}
	if (is_receiving)
		report_progress(active->report, "%.1f of %.1f MB", (double)done / 1e6,
				(double)MAX(total, done) / 1e6);
	/* The library's own timeout does not cover connecting. */
	active->was_cancelled = !is_receiving && now > active->deadline;
	return active->was_cancelled;
}

static void *open_library(void)
{
#ifdef PFX_STATIC
	return NULL;
#else
	return dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
#endif
}

static bool start(struct downloader *downloader)
{
	void *library = open_library();

	if (!library) {
		report_notice(downloader->report,
			      "DEBUGINFOD_URLS is not used: no " DEBUGINFOD_SONAME
			      " is installed, or this is a static build");
		return false;
	}
	__typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	__typeof__(debuginfod_set_progressfn) *watch = dlsym(library, "debuginfod_set_progressfn");

	downloader->find[DOWNLOAD_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
	downloader->find[DOWNLOAD_EXECUTABLE] = dlsym(library, "debuginfod_find_executable");
	downloader->end = dlsym(library, "debuginfod_end");

	downloader->client = begin();
	if (downloader->client)
		watch(downloader->client, show_progress);
	return downloader->client;
}

/*
 * The library takes a cancelled request for "not found", and says so to every client for ten
 * minutes by an empty file. debuginfod-client-config(7) has the places.
 */
static void forget_cancelled(enum download what, const struct build_id *id)
{
	static const char *const caches[][2] = {
		{ DEBUGINFOD_CACHE_PATH_ENV_VAR, "" },
		{ "HOME", "/.debuginfod_client_cache" },
		{ "XDG_CACHE_HOME", "/debuginfod_client" },
		{ "HOME", "/.cache/debuginfod_client" },
	};

	for (size_t i = 0; i < COUNT_OF(caches); i++) {
		AUTO_FREE char *path =
			xasprintf("%s%s/%s/%s", getenv(caches[i][0]) ?: "", caches[i][1],
				  build_id_text(id).hex,
				  what == DOWNLOAD_DEBUG_FILE ? "debuginfo" : "executable");
		struct stat status;

		if (getenv(caches[i][0]) && !lstat(path, &status) && !status.st_size)
			unlink(path);
	}
}

char *downloader_fetch(struct downloader *downloader, enum download what, const struct build_id *id,
		       const char *name)
{
	char *path = NULL;

	if (!id->size || downloader->is_off)
		return NULL;
	downloader->is_off = !downloader->client && !start(downloader);
	if (downloader->is_off)
		return NULL;
	long timeout = strtol(getenv(DEBUGINFOD_TIMEOUT_ENV_VAR) ?: "", NULL, 10);

	downloader->name = name;
	downloader->was_announced = false;
	downloader->started = monotonic_now();
	downloader->deadline =
		timeout > 0 ? downloader->started + (timeout + 1) * NS_PER_SECOND : UINT64_MAX;
	active = downloader;
	int fd = downloader->find[what](downloader->client, id->bytes, id->size, &path);
	/* With several servers, one's "not found" may hide another's silence. */
	bool timed_out = timeout > 0 && monotonic_now() + NS_PER_SECOND > downloader->deadline;

	report_progress_end(downloader->report);
	if (fd >= 0) {
		close(fd);
		return path;
	}
	if (downloader->was_cancelled)
		forget_cancelled(what, id);
	/* EFBIG is for one file over DEBUGINFOD_MAXSIZE. */
	downloader->is_off = (fd != -ENOENT && fd != -EFBIG) || timed_out;
	if (downloader->is_off)
		report_notice(downloader->report,
			      "debuginfod does not answer (%s): continuing without it; "
			      "check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT",
			      strerror(timed_out ? ETIMEDOUT : -fd));
	return NULL;
}
