#include "decode/host.h"

#include "raw/header_text.h"
#include "raw/tracing_data.h"

static void replace(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}

static void describe_host(const struct raw_header *header, const struct stat *file,
			  struct host *host)
{
	AUTO(tracing_data_release) struct tracing_data tracing;
	struct clock_reference clock;

	replace(&host->name, raw_header_string(header, FEATURE_HOSTNAME));
	replace(&host->release, raw_header_string(header, FEATURE_OSRELEASE));
	replace(&host->architecture, raw_header_string(header, FEATURE_ARCH));
	tracing_data_parse(&tracing, buffer_bytes(&header->features[FEATURE_TRACING_DATA]));
	buffer_set(&host->printk_formats, tracing.printk_formats);
	buffer_set(&host->task_names, tracing.task_names);
	host->flags =
		(header->swap ? HOST_BIG_ENDIAN : 0) | (tracing.long_size == 4 ? HOST_32_BIT : 0);
	if (raw_header_clock(header, &clock)) {
		host->flags |= HOST_WALL_CLOCK;
		host->wall_offset = (int64_t)(clock.wall - clock.time);
	}
	vec_each(event, &header->events)
		if (event->attr.use_clockid && event->attr.clockid == CLOCK_MONOTONIC)
			host->flags |= HOST_MONOTONIC;
	host->ended_by = S_ISREG(file->st_mode) ? timespec_ns(file->st_mtim) : 0;
	host->header_text.size = 0;
	raw_header_add_text(header, file->st_mtime, &host->header_text);
}

void describe_recording(struct raw_header *header, const struct stat *file, struct catalog *catalog)
{
	raw_header_describe_events(header);
	describe_host(header, file, catalog_host_slot(catalog, RAW_HOST));
	for (size_t i = 0; i < header->events.count; i++) {
		struct event *event = catalog_event_slot(catalog, i + 1);

		event_release(event);
		*event = event_copy(&header->events.items[i]);
		event->host = RAW_HOST;
	}
}
