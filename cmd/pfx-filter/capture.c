#include "capture.h"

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

struct error *capture_start(struct capture **result)
{
	static struct capture capture;

	capture.file = memfd_create("filter output", MFD_CLOEXEC);
	if (capture.file < 0 || fcntl(capture.file, F_SETFL, O_APPEND) ||
	    dup2(capture.file, STDOUT_FILENO) < 0 ||
	    !(capture.stream =
		      fopencookie(&capture, "w", (cookie_io_functions_t){ .write = keep })))
		return error_errno("cannot catch the filters' standard output");
	capture.stream->_fileno = STDOUT_FILENO; /* for a filter that writes to fileno(stdout) */
	stdout = capture.stream;
	*result = &capture;
	return NULL;
}

void capture_stop(struct capture *capture)
{
	flockfile(capture->stream);
	capture->has_stopped = true;
	funlockfile(capture->stream);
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
