#include "control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* It is opened for writing too, so that it stays open between its writers. */
static struct error *open_fifo(const char *path, int *fd)
{
	struct stat status;

	if (!stat(path, &status) && !S_ISFIFO(status.st_mode))
		return error_new("%s is not a FIFO: make one with mkfifo", path);
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return *fd < 0 ? error_errno("cannot open %s", path) : NULL;
}

static struct error *copy_descriptor(const char *text, int *fd)
{
	uint64_t number;

	if (!text_parse_u64(text, &number) || number > INT32_MAX)
		return error_usage("'%s' is not the number of a descriptor", text);
	*fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_errno("cannot use descriptor %s", text) : NULL;
}

struct error *control_open(struct control *control, const char *channel)
{
	*control = (struct control){ .commands = -1, .acks = -1 };
	if (!channel)
		return NULL;
	bool is_fifo = starts_with(channel, "fifo:");

	if (!is_fifo && !starts_with(channel, "fd:"))
		return error_usage("'%s' is not fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]",
				   channel);
	struct error *(*open_one)(const char *, int *) = is_fifo ? open_fifo : copy_descriptor;
	AUTO_FREE char *names = xstrdup(strchr(channel, ':') + 1);
	char *rest = names;

	TRY(open_one(strsep(&rest, ","), &control->commands));
	return rest && *rest ? open_one(rest, &control->acks) : NULL;
}

void control_close(struct control *control)
{
	close_descriptor(&control->commands);
	close_descriptor(&control->acks);
}

static bool is_ready(int fd, short events)
{
	return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = events }, 1, 0) > 0;
}

enum control_command control_read(struct control *control, struct report *report)
{
	static const char *const words[] = {
		[CONTROL_NONE] = "",	       [CONTROL_ENABLE] = "enable",
		[CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
		[CONTROL_STOP] = "stop",       [CONTROL_PING] = "ping",
	};
	char line[256] = "", byte;

	/* Byte by byte, so that the next command stays in the pipe until this one is answered. */
	for (size_t size = 0; size < sizeof(line) - 1 && is_ready(control->commands, POLLIN);) {
		if (read(control->commands, &byte, 1) != 1)
			close_descriptor(&control->commands);
		else if (byte && byte != '\n' && byte != '\r')
			line[size++] = byte;
		else
			break;
	}
	for (enum control_command command = 0; command < COUNT_OF(words); command++)
		if (!strcmp(line, words[command]))
			return command;
	if (report_would_block()) /* This thread also drains the rings. */
		return CONTROL_NONE;
	report_notice(
		report,
		"--control: unknown command '%s': the commands are enable, disable, snapshot, "
		"stop and ping",
		line);
	return CONTROL_NONE;
}

void control_acknowledge(const struct control *control)
{
	static const char ack[] = "ack\n"; /* perf sends the NUL too. */

	/* A program that does not read its answers must not hold up the recording. */
	if (is_ready(control->acks, POLLOUT))
		(void)!write(control->acks, ack, sizeof(ack));
}
