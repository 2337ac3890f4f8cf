/* The tables in which a profile for the Firefox Profiler describes code, for all its threads. */
#pragma once

#include "../summaries/timeline.h"
#include "json_table.h"

/* What the frames must have. */
enum {
	FIREFOX_DETAIL = DETAIL_NAME | DETAIL_KIND | DETAIL_MODULE | DETAIL_PATH | DETAIL_BUILD_ID |
			 DETAIL_LINE | DETAIL_OFFSET | DETAIL_SYMBOL_OFFSET | DETAIL_INSTRUCTION |
			 DETAIL_LINKED
};

/* The indexes of "meta.categories", which give frames and markers their colours. */
enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
	CATEGORY_BLOCKED,
	CATEGORY_PREEMPTED,
	CATEGORY_CALL,
	CATEGORY_EVENT,
	CATEGORIES,
};

/*
 * Adds the members "libs" and "shared", each with a comma after it. Stack N of the timeline gets
 * the index N - 1, and its name N is string N.
 */
void firefox_add_code(struct json *json, const struct frame_table *frames,
		      const struct timeline_contents *timeline);
