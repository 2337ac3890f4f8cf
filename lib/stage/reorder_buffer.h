/*
 * Lets a stage hold a sample until a later item completes it, as an exit completes an entry:
 *
 *	at the entry:	call->held = reorder_buffer_hold(buffer, sample);
 *	at the exit:	reorder_buffer_read(buffer, call->held, &entry);
 *			... add parts to `entry` ...
 *			TRY(reorder_buffer_finish(buffer, call->held, &entry));
 *	anything else:	TRY(reorder_buffer_pass(buffer, item));
 *
 * A held sample outlasts reads and catalog resets. It also keeps its place in the output: the items
 * that came after it wait until it is finished, so time order is preserved.
 *
 * A sample that keeps the others waiting for too long becomes overdue. The others then go ahead,
 * and it comes out of order when it is finished. It may then be earlier than a watermark. Those go
 * ahead too, or a sample that is never finished would stop the clock of every later stage.
 */
#pragma once

#include "stage/stage.h"

struct reorder_buffer;
struct held_sample;

struct reorder_limits {
	size_t bytes; /* that may wait behind held samples */
	/*
	 * In nanoseconds of real time. A sample becomes overdue after one to two times this.
	 * There is no timer: the clock is read at each ITEM_IDLE, which a live recorder's
	 * watermarks cause many times a second. A file is never idle, and is not affected.
	 */
	uint64_t patience;
};

/* The catalog outlives the buffer. Destroying the buffer drops whatever it holds. */
struct reorder_buffer *reorder_buffer_create(struct catalog *catalog, struct reorder_limits limits,
					     struct stage next);
void reorder_buffer_destroy(struct reorder_buffer *buffer);

/*
 * Passes an item to the next stage, now or in its turn. Give it every item that is not dropped or
 * held, and do nothing more with an ITEM_RESET afterwards. At ITEM_END, the samples that are still
 * held are dropped.
 */
MUST_CHECK struct error *reorder_buffer_pass(struct reorder_buffer *buffer, struct item *item);

/* Copies a sample. The handle lasts until it is finished, or until ITEM_END is passed. */
struct held_sample *reorder_buffer_hold(struct reorder_buffer *buffer, struct sample *sample);

/*
 * Gives the held sample with ids of the catalog as it is now, which may add to the catalog. The
 * parts last until the sample is finished or the catalog is reset.
 */
void reorder_buffer_read(struct reorder_buffer *buffer, struct held_sample *held,
			 struct sample *sample);

/* Whether later items have gone ahead of it. */
bool held_sample_is_overdue(const struct held_sample *held);

/* Puts `sample`, which has the held one's time, in the held one's place. NULL leaves it empty. */
MUST_CHECK struct error *reorder_buffer_finish(struct reorder_buffer *buffer,
					       struct held_sample *held, struct sample *sample);
