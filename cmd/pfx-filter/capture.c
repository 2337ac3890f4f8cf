#include "capture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static ssize_t keep(void *context, const char *bytes, size_t size)
{
	struct capture *capture = context;

	if (capture->has_stopped)
		return write(STDERR_FILENO, bytes, size);
	buffer_add(&capture->printed, bytes, size);
	return (ssize_t)size;
}

static struct capture the_capture;

static int replace_closed(void *context);

static FILE *open_stream(struct capture *capture)
{
	capture->stream = fopencookie(
		capture, "w", (cookie_io_functions_t){ .write = keep, .close = replace_closed });
	if (!capture->stream)
		out_of_memory();
	capture->stream->_fileno = STDOUT_FILENO; /* for a filter that writes to fileno(stdout) */
	return capture->stream;
}

/* A filter may close stdout, but the capture goes on looking at its stream. */
static int replace_closed(void *context)
{
	stdout = open_stream(context);
	return 0;
}

/* This hides the C library's, which crashes on a stream like the capture's. */
FILE *freopen(const char *path, const char *mode, FILE *stream)
{
	__typeof__(freopen) *reopen = dlsym(RTLD_NEXT, "freopen");

	if (stream == the_capture.stream)
		stream = stdout = the_capture.original;
	return reopen(path, mode, stream);
}

FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
	return freopen(path, mode, stream);
}

struct error *capture_start(struct capture **result)
{
	struct capture *capture = *result = &the_capture;

	capture->original = stdout;
	stdout = open_stream(capture);
	capture->file = memfd_create("filter output", MFD_CLOEXEC);
	if (capture->file < 0 || fcntl(capture->file, F_SETFL, O_APPEND) ||
	    dup2(capture->file, STDOUT_FILENO) < 0)
		return error_errno("cannot catch the filters' standard output");
	return NULL;
}

void capture_stop(struct capture *capture)
{
	flockfile(capture->stream);
	capture->has_stopped = true;
	funlockfile(capture->stream);
	fflush(capture->original);
	dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void take_from_file(struct capture *capture)
{
	enum { STEP = 64 * KIB };
	off_t before = capture->position;
	ssize_t got;

	do {
		got = pread(capture->file, buffer_room(&capture->taken, STEP), STEP,
			    capture->position);
		capture->taken.size += MAX(got, 0);
		capture->position += MAX(got, 0);
	} while (got == STEP);
	if (capture->position / MIB != before / MIB)
		fallocate(capture->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  capture->position);
}

struct bytes capture_take(struct capture *capture, bool from_file_too)
{
	capture->taken.size = 0;
	flockfile(capture->stream);
	fflush(capture->stream);
	buffer_add_bytes(&capture->taken, buffer_bytes(&capture->printed));
	capture->printed.size = 0;
	funlockfile(capture->stream);
	if (from_file_too)
		take_from_file(capture);
	return buffer_bytes(&capture->taken);
}
