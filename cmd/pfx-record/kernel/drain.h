/* Empties the rings into the backlog. It must keep up with the kernel, so it does nothing else. */
#pragma once

#include "backlog.h"
#include "counters.h"
#include "dumps.h"

struct drainer {
	struct counters *counters;
	struct backlog *backlog;
	bool is_live; /* someone is waiting at the other end */

	struct dump_trimmer trimmer;
	uint64_t last_record, last_watermark; /* on the recording's clock */
};

enum drain_kind {
	DRAIN_USUAL,
	DRAIN_DUMP, /* the flight recorder's rings too */
	DRAIN_LAST, /* and the kernel's counts of lost samples */
};

void drain_rings(struct drainer *drainer, enum drain_kind kind);
