#include "read_ahead.h"

void read_ahead_release(struct read_ahead *ahead)
{
	error_destroy(ahead->error);
}

static void read_burst(struct read_ahead *ahead, struct source *source)
{
	const struct item *last = &ahead->last;

	ahead->taken = ahead->count = 0;
	while (!(ahead->error = source_next(source, &ahead->last)) && last->kind == ITEM_SAMPLE &&
	       !last->sample->present && ahead->count < BURST_MAX)
		memcpy(ahead->heads[ahead->count++], last->sample, SAMPLE_HEAD_SIZE);
	ahead->has_last = true;
}

struct error *read_ahead_next(struct read_ahead *ahead, struct source *source, struct item *item)
{
	if (!ahead->has_last)
		read_burst(ahead, source);
	if (ahead->taken < ahead->count) {
		memcpy(&ahead->sample, ahead->heads[ahead->taken++], SAMPLE_HEAD_SIZE);
		*item = (struct item){ .kind = ITEM_SAMPLE, .sample = &ahead->sample };
		return NULL;
	}
	ahead->has_last = false;
	*item = ahead->last;
	return TAKE(ahead->error);
}
