#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct destination {
	const struct settings *settings;
	struct report *report;
	struct output output;
	char *path;	     /* NULL unless the file is the recorder's own */
	char *temporary;     /* its name until it is committed */
	string_vec finished; /* the files that --switch-max-files will remove, oldest first */
	uint64_t last_stamp; /* in hundredths of a second */
};

/* /dev/stdout can lead to a regular file, which is still not ours to rename. */
static bool is_replaceable(const char *path)
{
	struct stat status;

	if (is_standard_stream(path) || starts_with(path, "/dev/std") ||
	    starts_with(path, "/dev/fd/") || starts_with(path, "/proc/"))
		return false;
	return stat(path, &status) ? errno == ENOENT : S_ISREG(status.st_mode);
}

static struct error *create_temporary(struct destination *destination)
{
	const char *name = destination->settings->output_path;
	AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", destination->path);
	int fd = mkostemp(temporary, O_CLOEXEC); /* with mode 0600 */

	if (fd < 0)
		return error_errno("cannot create %s", name);
	destination->temporary = TAKE(temporary);
	output_adopt(&destination->output, fd, name);
	return NULL;
}

struct error *destination_open(const struct settings *settings, struct report *report,
			       struct destination **result)
{
	struct destination *destination = *result = xcalloc(1, sizeof(*destination));
	const char *path = settings->output_path;

	*destination =
		(struct destination){ .settings = settings, .report = report, .output.fd = -1 };
	if (is_replaceable(path)) {
		destination->path = realpath(path, NULL) ?: xstrdup(path);
		return create_temporary(destination);
	}
	if (settings_stamp_files(settings))
		return error_usage("--switch-output and --timestamp-filename need a regular file "
				   "as -o, and %s is not one",
				   is_standard_stream(path) ? "standard output" : path);
	return output_open(&destination->output, path, OUTPUT_BINARY | OUTPUT_PRIVATE);
}

struct output *destination_output(struct destination *destination)
{
	return &destination->output;
}

bool destination_is_own_file(const struct destination *destination)
{
	return destination->path;
}

struct error *destination_commit(struct destination *destination)
{
	if (!destination->temporary)
		return NULL;
	TRY(output_keep_old(destination->path));
	if (rename(destination->temporary, destination->path))
		return error_errno("cannot create %s", destination->path);
	free(TAKE(destination->temporary));
	return NULL;
}

/* FILE.YYYYmmddHHMMSScc in local time, as in perf. Each is later than the one before it. */
static char *next_stamped_path(struct destination *destination)
{
	uint64_t stamp = clock_now(CLOCK_REALTIME) / (10 * NS_PER_MS);
	struct tm fields;
	char date[32];

	stamp = destination->last_stamp = MAX(stamp, destination->last_stamp + 1);
	strftime(date, sizeof(date), "%Y%m%d%H%M%S",
		 localtime_r(&(time_t){ (time_t)(stamp / 100) }, &fields));
	return xasprintf("%s.%s%02lu", destination->path, date, stamp % 100);
}

static void remove_oldest(struct destination *destination)
{
	string_vec *paths = &destination->finished;
	AUTO_FREE char *oldest = (char *)paths->items[0];

	if (unlink(oldest) && errno != ENOENT)
		report_notice(destination->report, "cannot remove %s: %s", oldest, strerror(errno));
	memmove(paths->items, paths->items + 1, --paths->count * sizeof(*paths->items));
}

struct error *destination_end_file(struct destination *destination)
{
	const struct settings *settings = destination->settings;
	AUTO_FREE char *stamped = NULL;

	if (!settings_stamp_files(settings))
		return NULL;
	TRY(output_close(&destination->output)); /* which is when NFS reports a full disk */
	do { /* Local time repeats when daylight saving time ends. */
		free(stamped);
		stamped = next_stamped_path(destination);
	} while (!access(stamped, F_OK));
	if (rename(destination->path, stamped))
		return error_errno("cannot rename %s to %s", destination->path, stamped);
	report_notice(destination->report, "wrote %s", stamped);
	if (settings->switching.max_files)
		vec_push(&destination->finished, TAKE(stamped));
	if (destination->finished.count > settings->switching.max_files)
		remove_oldest(destination);
	return NULL;
}

struct error *destination_start_file(struct destination *destination)
{
	return create_temporary(destination) ?: destination_commit(destination);
}

struct error *destination_close(struct destination *destination)
{
	if (!destination)
		return NULL;
	struct error *error = output_close(&destination->output);

	if (destination->temporary)
		unlink(destination->temporary);
	free(destination->temporary);
	free(destination->path);
	string_vec_release(&destination->finished);
	free(destination);
	return error;
}
