#include "read_ahead.h"

enum { BURST_MAX = 128 };

/* A burst is samples without parts, and then one item of any kind. */
struct read_ahead {
	struct source *source;
	unsigned taken, count;
	bool has_last;
	struct sample sample;
	char heads[BURST_MAX][SAMPLE_HEAD_SIZE];
	struct item last;
	struct error *error; /* returned in place of `last` */
};

struct read_ahead *read_ahead_create(struct source *source)
{
	struct read_ahead *ahead = xcalloc(1, sizeof(*ahead));

	ahead->source = source;
	return ahead;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	if (ahead)
		error_destroy(ahead->error);
	free(ahead);
}

static void read_burst(struct read_ahead *ahead)
{
	const struct item *last = &ahead->last;

	ahead->taken = ahead->count = 0;
	while (!(ahead->error = source_next(ahead->source, &ahead->last)) &&
	       last->kind == ITEM_SAMPLE && !last->sample->present && ahead->count < BURST_MAX)
		memcpy(ahead->heads[ahead->count++], last->sample, SAMPLE_HEAD_SIZE);
	ahead->has_last = true;
}

struct error *read_ahead_next(struct read_ahead *ahead, struct item *item)
{
	if (!ahead->has_last)
		read_burst(ahead);
	if (ahead->taken < ahead->count) {
		memcpy(&ahead->sample, ahead->heads[ahead->taken++], SAMPLE_HEAD_SIZE);
		*item = (struct item){ .kind = ITEM_SAMPLE, .sample = &ahead->sample };
		return NULL;
	}
	ahead->has_last = false;
	*item = ahead->last;
	return TAKE(ahead->error);
}
