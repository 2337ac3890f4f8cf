#include "stage/reorder_buffer.h"

#include <sys/queue.h>

#include "stage/catalog_copier.h"
#include "stage/item_queue.h"

struct held_sample {
	TAILQ_ENTRY(held_sample) link;
	struct item_queue copy; /* of the sample alone; empty if it was finished without one */
	uint64_t place;		/* its turn comes when this many items have left the queue */
	uint64_t round;		/* the buffer's round when it was held */
	bool is_finished, is_overdue;
	bool is_parked; /* its ids are those of the buffer's own catalog */
};

TAILQ_HEAD(held_list, held_sample);

struct reorder_buffer {
	struct catalog *catalog;
	struct reorder_limits limits;
	struct stage next;

	struct held_list in_place, overdue; /* the first is in the order of the output */
	size_t held_bytes;		    /* of those in place */
	struct item_queue queue;	    /* of the items that wait behind them */
	uint64_t pushed, popped;	    /* how many items have entered it, and left it */

	/* At a reset, the entries that are still needed are parked in a catalog of their own. */
	struct catalog *parking;
	struct catalog_copier unparker;
	uint64_t parked_until; /* the items that were pushed before this one are parked */

	/* A new round starts when the input is idle and the last has lasted limits.patience. */
	uint64_t round, round_start;
};

struct reorder_buffer *reorder_buffer_create(struct catalog *catalog, struct reorder_limits limits,
					     struct stage next)
{
	struct reorder_buffer *buffer = xcalloc(1, sizeof(*buffer));

	*buffer = (struct reorder_buffer){ .catalog = catalog, .limits = limits, .next = next };
	TAILQ_INIT(&buffer->in_place);
	TAILQ_INIT(&buffer->overdue);
	return buffer;
}

static size_t size_of(const struct held_sample *held)
{
	return sizeof(*held) + held->copy.packed.capacity;
}

static void unlink_held(struct reorder_buffer *buffer, struct held_sample *held)
{
	struct held_list *list = held->is_overdue ? &buffer->overdue : &buffer->in_place;

	TAILQ_REMOVE(list, held, link);
	buffer->held_bytes -= held->is_overdue ? 0 : size_of(held);
}

static void destroy_held(struct held_sample *held)
{
	item_queue_release(&held->copy);
	free(held);
}

static void destroy_list(struct held_list *list)
{
	for (struct held_sample *held = TAILQ_FIRST(list), *next; held; held = next) {
		next = TAILQ_NEXT(held, link);
		destroy_held(held);
	}
}

static void release_parking(struct reorder_buffer *buffer)
{
	catalog_copier_release(&buffer->unparker);
	if (buffer->parking)
		catalog_release(buffer->parking);
	free(buffer->parking);
}

void reorder_buffer_destroy(struct reorder_buffer *buffer)
{
	if (!buffer)
		return;
	destroy_list(&buffer->in_place);
	destroy_list(&buffer->overdue);
	item_queue_release(&buffer->queue);
	release_parking(buffer);
	free(buffer);
}

/* Replaces the copy. The new sample may point into the old copy, and may be NULL. */
static void store(struct reorder_buffer *buffer, struct held_sample *held, struct sample *sample)
{
	struct item_queue copy = {};
	size_t old_size = size_of(held);

	if (sample)
		item_queue_push(&copy, &(struct item){ .kind = ITEM_SAMPLE, .sample = sample });
	item_queue_release(&held->copy);
	held->copy = copy;
	held->is_parked = false;
	buffer->held_bytes += held->is_overdue ? 0 : size_of(held) - old_size;
}

static bool peek(const struct held_sample *held, struct queued_item *out)
{
	struct item_queue reading = held->copy;

	return item_queue_pop(&reading, out);
}

/* Gives the copy the ids of the live catalog. Returns false if there is no copy. */
static bool unpark(struct reorder_buffer *buffer, struct held_sample *held, struct queued_item *out)
{
	if (held->is_parked && peek(held, out)) {
		catalog_copier_translate(&buffer->unparker, &out->item);
		store(buffer, held, out->item.sample);
	}
	return peek(held, out);
}

struct held_sample *reorder_buffer_hold(struct reorder_buffer *buffer, struct sample *sample)
{
	struct held_sample *held = xcalloc(1, sizeof(*held));

	*held = (struct held_sample){ .place = buffer->pushed, .round = buffer->round };
	TAILQ_INSERT_TAIL(&buffer->in_place, held, link);
	buffer->held_bytes += size_of(held);
	store(buffer, held, sample);
	return held;
}

void reorder_buffer_read(struct reorder_buffer *buffer, struct held_sample *held,
			 struct sample *sample)
{
	struct queued_item copy;

	if (unpark(buffer, held, &copy))
		*sample = copy.sample;
}

bool held_sample_is_overdue(const struct held_sample *held)
{
	return held->is_overdue;
}

static struct error *pass_queued(struct reorder_buffer *buffer, uint64_t until)
{
	for (struct queued_item queued;
	     buffer->popped < until && item_queue_pop(&buffer->queue, &queued);) {
		if (buffer->popped++ < buffer->parked_until)
			catalog_copier_translate(&buffer->unparker, &queued.item);
		TRY(stage_pass(buffer->next, &queued.item));
	}
	return NULL;
}

/* The sample may be NULL. */
static struct error *pass_in_place_of(struct reorder_buffer *buffer, struct held_sample *held,
				      struct sample *sample)
{
	struct item item = { .kind = ITEM_SAMPLE, .sample = sample };
	struct error *error = sample ? stage_pass(buffer->next, &item) : NULL;

	unlink_held(buffer, held);
	destroy_held(held);
	return error;
}

/* Passes on all whose turn has come. Samples that were held before `round` become overdue. */
static struct error *advance(struct reorder_buffer *buffer, uint64_t round)
{
	for (struct held_sample *first; (first = TAILQ_FIRST(&buffer->in_place));) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE did unlink it. */
		TRY(pass_queued(buffer, first->place));
		size_t waiting = item_queue_bytes(&buffer->queue) + buffer->held_bytes;

		if (first->is_finished) {
			struct queued_item copy;

			TRY(pass_in_place_of(buffer, first,
					     unpark(buffer, first, &copy) ? copy.item.sample
									  : NULL));
		} else if (first->round < round || waiting > buffer->limits.bytes) {
			unlink_held(buffer, first);
			first->is_overdue = true;
			TAILQ_INSERT_TAIL(&buffer->overdue, first, link);
		} else {
			return NULL;
		}
	}
	return pass_queued(buffer, buffer->pushed);
}

struct error *reorder_buffer_finish(struct reorder_buffer *buffer, struct held_sample *held,
				    struct sample *sample)
{
	if (held->is_overdue ||
	    (held == TAILQ_FIRST(&buffer->in_place) && held->place == buffer->popped)) {
		TRY(pass_in_place_of(buffer, held, sample));
	} else {
		store(buffer, held, sample);
		held->is_finished = true;
	}
	return advance(buffer, 0);
}

/* `copiers` lead to the new parking catalog: from the live one, and from the old parking one. */
static void park_list(struct reorder_buffer *buffer, struct held_list *list,
		      struct catalog_copier copiers[2])
{
	struct queued_item copy;

	for (struct held_sample *held = TAILQ_FIRST(list); held; held = TAILQ_NEXT(held, link)) {
		if (!peek(held, &copy))
			continue;
		catalog_copier_translate(&copiers[held->is_parked], &copy.item);
		store(buffer, held, copy.item.sample);
		held->is_parked = true;
	}
}

/* Each reset makes a new parking catalog, so that it has only what is still needed. */
static void park_all(struct reorder_buffer *buffer)
{
	struct catalog *parking = xcalloc(1, sizeof(*parking));
	struct catalog_copier copiers[2] = { { .from = buffer->catalog, .to = parking },
					     { .from = buffer->parking, .to = parking } };
	struct item_queue parked = {};
	struct queued_item queued;

	catalog_init(parking);
	park_list(buffer, &buffer->in_place, copiers);
	park_list(buffer, &buffer->overdue, copiers);
	for (uint64_t number = buffer->popped; item_queue_pop(&buffer->queue, &queued); number++) {
		catalog_copier_translate(&copiers[number < buffer->parked_until], &queued.item);
		item_queue_push(&parked, &queued.item);
	}
	item_queue_release(&buffer->queue);
	buffer->queue = parked;
	buffer->parked_until = buffer->pushed;
	catalog_copier_release(&copiers[0]);
	catalog_copier_release(&copiers[1]);
	release_parking(buffer);
	buffer->parking = parking;
	buffer->unparker = (struct catalog_copier){ .from = parking, .to = buffer->catalog };
}

static struct error *catch_up_while_idle(struct reorder_buffer *buffer)
{
	uint64_t now = monotonic_now();

	if (now - buffer->round_start >= buffer->limits.patience) {
		buffer->round_start = now;
		buffer->round++;
		TRY(advance(buffer, buffer->limits.patience ? buffer->round - 1 : buffer->round));
	}
	return NULL;
}

struct error *reorder_buffer_pass(struct reorder_buffer *buffer, struct item *item)
{
	switch (item->kind) {
	case ITEM_SAMPLE:
	case ITEM_SIDEBAND:
	case ITEM_TEXT:
	case ITEM_WATERMARK:
		if (TAILQ_EMPTY(&buffer->in_place))
			return stage_pass(buffer->next, item);
		item_queue_push(&buffer->queue, item);
		buffer->pushed++;
		return advance(buffer, 0);
	case ITEM_HOST: /* These cannot wait, since the catalog has changed already. */
	case ITEM_EVENT:
		break;
	case ITEM_RESET:
		park_all(buffer);
		break;
	case ITEM_IDLE:
		TRY(catch_up_while_idle(buffer));
		break;
	case ITEM_END:
		TRY(advance(buffer, UINT64_MAX));
		break;
	}
	return stage_pass(buffer->next, item);
}
