/* --control: another program steers the recording, in perf's protocol of one word to a line. */
#pragma once

#include "base/error.h"
#include "base/report.h"

enum control_command {
	CONTROL_NONE,
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_SNAPSHOT,
	CONTROL_STOP,
	CONTROL_PING,
};

struct control {
	int commands, acks; /* descriptors, or -1 */
};

/* `channel` is fifo:PATH[,PATH] or fd:N[,N]. NULL gives a control that has no commands. */
MUST_CHECK struct error *control_open(struct control *control, const char *channel);
void control_close(struct control *control);

/* Takes the next command without waiting. An unknown one gets a notice. */
enum control_command control_read(struct control *control, struct report *report);
/* Tells the other program that its command has taken effect. */
void control_acknowledge(const struct control *control);
