#include "exits.h"

/* No record of a thread comes this long after its exit. */
#define GRACE NS_PER_SECOND

struct exits {
	/* By tid: twice the time of its last birth or exit, plus one for an exit. */
	struct map last_changes;
	uint64_t latest;   /* the time of the newest birth or exit */
	uint64_t swept_at; /* what `latest` was when exits_take() last looked */
};

struct exits *exits_create(void)
{
	return xcalloc(1, sizeof(struct exits));
}

void exits_destroy(struct exits *exits)
{
	if (exits)
		map_release(&exits->last_changes);
	free(exits);
}

void exits_note(struct exits *exits, const struct raw_record *record, const struct author *author)
{
	bool is_exit = record->type == PERF_RECORD_EXIT;

	if (!is_exit && !is_birth(record))
		return;
	uint32_t tid = subject_of(record);
	uint64_t change = author->time << 1 | is_exit;

	exits->latest = MAX(exits->latest, author->time);
	if (change > map_get(&exits->last_changes, tid, 0))
		map_put(&exits->last_changes, tid, 0, change);
}

void exits_take(struct exits *exits, u32_vec *tids)
{
	if (exits->latest - exits->swept_at < GRACE)
		return;
	AUTO(map_release) struct map all = exits->last_changes;

	exits->last_changes = (struct map){};
	exits->swept_at = exits->latest;
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		if (exits->latest - (entry->value >> 1) < GRACE)
			map_put(&exits->last_changes, entry->a, 0, entry->value);
		else if (entry->value & 1)
			vec_push(tids, entry->a);
	}
}
