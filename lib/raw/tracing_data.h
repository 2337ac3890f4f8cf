/* The block in which perf keeps the formats of the tracepoints that it recorded. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

struct trace_format {
	const char *system;
	struct bytes text;
};

/* Points into the block. */
struct tracing_data {
	uint8_t long_size;
	VEC(struct trace_format) formats;
	struct bytes printk_formats; /* the kernel's constant strings, by address */
	struct bytes task_names;     /* tracefs's saved_cmdlines */
};

/* Never fails: if the block is damaged, the formats before the damage are still given. */
void tracing_data_parse(struct tracing_data *data, struct bytes block);
void tracing_data_release(struct tracing_data *data);

/* Adds a block for this machine. The headers are the files of that name in tracefs's events/. */
void tracing_data_write(const struct tracing_data *data, struct bytes header_page,
			struct bytes header_event, struct buffer *out);
