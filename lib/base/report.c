#include "base/report.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

/* One write for the whole message, so that the stages of a pipeline do not interleave. */
static void say(struct report *report, const char *message, bool is_progress)
{
	AUTO(buffer_release) struct buffer out = {};

	buffer_printf(&out, "%s%s: ", report->progress_shown ? ERASE_LINE : "", report->tool);
	text_add_lines(&out, bytes_of_string(message));
	if (!is_progress)
		buffer_add_char(&out, '\n');
	fwrite(out.data, 1, out.size, stderr);
	report->progress_shown = is_progress;
}

static void vsay(struct report *report, bool is_progress, const char *format, va_list args)
{
	AUTO(buffer_release) struct buffer message = {};

	if (report->quiet || (is_progress && !isatty(STDERR_FILENO)))
		return;
	buffer_vprintf(&message, format, args);
	say(report, buffer_string(&message), is_progress);
}

void report_notice(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(report, false, format, args);
	va_end(args);
}

bool report_would_block(void)
{
	return !poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0);
}

void report_progress(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(report, true, format, args);
	va_end(args);
}

void report_progress_end(struct report *report)
{
	if (report->progress_shown)
		fputs(ERASE_LINE, stderr);
	report->progress_shown = false;
}

int report_error(struct report *report, struct error *error)
{
	int status = 0;

	report_progress_end(report);
	if (error && error->kind != ERROR_DONE) {
		say(report, error->message, false);
		status = error->kind == ERROR_USAGE ? 2 : 1;
	}
	error_destroy(error);
	return status;
}
