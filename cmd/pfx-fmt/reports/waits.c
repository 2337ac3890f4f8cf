#include "waits.h"

#include "base/sort.h"
#include "figures.h"
#include "shorten.h"

enum { ROWS_MAX = 5 };

static const char *const state_names[THREAD_STATES] = { "running", "blocked", "preempted" };

struct ranked_wait {
	uint64_t key; /* the heaviest has the least */
	size_t index;
};

static void add_heading(struct buffer *out, const struct profile *profile, uint64_t whole)
{
	buffer_add_string(out, "# " WALL_TIME_NAME ": ");
	add_weight(out, &(struct profile_event){ .is_time = true }, whole);
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		buffer_add_string(out, ", ");
		add_share(out, profile_state_time(profile, state), whole);
		buffer_printf(out, " %s", state_names[state]);
	}
	buffer_add_string(out,
			  "\n#   share     time  state      longest waits, with their callers\n");
}

static void add_row(struct buffer *out, const struct profile *profile, const struct stack *wait,
		    uint64_t whole, size_t width)
{
	const struct profile_event *event = profile_event(profile, wait->event);
	AUTO(buffer_release) struct buffer share = {}, time = {}, line = {};

	add_share(&share, wait->sums[SUM_WEIGHT], whole);
	add_weight(&time, event, wait->sums[SUM_WEIGHT]);
	buffer_printf(&line, "%9s%9s  %-11s", buffer_string(&share), buffer_string(&time),
		      state_names[event->state]);
	for (size_t i = 0; i < wait->frames.count; i++) {
		const char *name = frame_table_name(profile_frames(profile), wait->frames.items[i]);

		buffer_add_string(&line, i ? " < " : "");
		add_escaped(&line, SYNTAX_PLAIN, bytes_of_string(name));
	}
	buffer_add(out, line.data,
		   width ? fitting_size(buffer_bytes(&line), width, false) : line.size);
	buffer_add_char(out, '\n');
}

size_t add_waits_table(struct buffer *out, const struct summary *summary, size_t width)
{
	struct stacks *waits = profile_waits(summary->profile);
	AUTO_VEC VEC(struct ranked_wait) ranking = {};
	uint64_t whole = 0;

	if (!waits)
		return 0;
	for (enum thread_state state = 0; state < THREAD_STATES; state++)
		whole += profile_state_time(summary->profile, state);
	for (size_t i = 0; i < stacks_count(waits); i++)
		vec_push(&ranking,
			 (struct ranked_wait){ .key = ~stacks_get(waits, i).sums[SUM_WEIGHT],
					       .index = i });
	vec_sort_by_key(&ranking);
	ranking.count = MIN(ranking.count, ROWS_MAX);
	add_heading(out, summary->profile, whole);
	vec_each(entry, &ranking) {
		struct stack wait = stacks_get(waits, entry->index);

		add_row(out, summary->profile, &wait, whole, width);
	}
	buffer_add_char(out, '\n');
	return ranking.count + 3;
}
