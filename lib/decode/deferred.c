#include "decode/deferred.h"

#include <sys/queue.h>

#include "decode/sideband.h"

#define DEFERRED_SIZE_MAX (256 * MIB) /* of the samples that are held */

enum { WORD = sizeof(uint64_t) };

struct held_record {
	struct raw_record record; /* owns its bytes */
	size_t chain_at;	  /* the offset in the record of its chain's length */
	uint64_t cookie;
	uint64_t user_ip; /* the sample's address, if that is in user space; otherwise 0 */
};

struct waiting_thread {
	TAILQ_ENTRY(waiting_thread) link;
	int32_t tid;
	uint64_t time; /* of its first sample */
	VEC(struct held_record) samples;
};

/* The body of a PERF_RECORD_CALLCHAIN_DEFERRED. */
struct user_chain {
	uint64_t cookie;
	struct bytes addresses; /* in the recording's byte order */
};

struct deferred_chains {
	const struct raw_header *header;
	TAILQ_HEAD(, waiting_thread) waiting; /* in the order of their times */
	struct map by_tid;
	size_t size; /* the memory that the held samples take */

	struct waiting_thread *ready; /* the thread whose samples are being given back, or NULL */
	size_t next_ready;	      /* an index into its samples */
	struct user_chain user_chain; /* for those samples; empty if none came */
	struct raw_record postponed;  /* the exit or exec that must follow them; type 0 if none */

	struct buffer completed; /* the record that was given back last */
	struct buffer scratch;
};

struct deferred_chains *deferred_chains_create(const struct raw_header *header)
{
	struct deferred_chains *chains = xcalloc(1, sizeof(*chains));

	chains->header = header;
	TAILQ_INIT(&chains->waiting);
	return chains;
}

static void drop_ready(struct deferred_chains *chains)
{
	if (!chains->ready)
		return;
	vec_each(held, &chains->ready->samples) {
		chains->size -= sizeof(*held) + held->record.whole.size;
		free((void *)held->record.whole.data);
	}
	vec_release(&chains->ready->samples);
	free(TAKE(chains->ready));
}

void deferred_chains_destroy(struct deferred_chains *chains)
{
	if (!chains)
		return;
	do
		drop_ready(chains);
	while (deferred_chains_give_up(chains));
	map_release(&chains->by_tid);
	buffer_release(&chains->completed);
	buffer_release(&chains->scratch);
	free(chains);
}

/* False if that thread has no samples waiting. */
static bool make_ready(struct deferred_chains *chains, int32_t tid, struct user_chain user_chain)
{
	chains->ready = map_get_pointer(&chains->by_tid, tid, 0);
	if (!chains->ready)
		return false;
	map_remove(&chains->by_tid, tid, 0);
	TAILQ_REMOVE(&chains->waiting, chains->ready, link);
	chains->next_ready = 0;
	chains->user_chain = user_chain;
	return true;
}

bool deferred_chains_give_up(struct deferred_chains *chains)
{
	const struct waiting_thread *first = TAILQ_FIRST(&chains->waiting);

	return first && make_ready(chains, first->tid, (struct user_chain){});
}

uint64_t deferred_chains_earliest(const struct deferred_chains *chains)
{
	const struct waiting_thread *first = TAILQ_FIRST(&chains->waiting);

	return first ? first->time : NO_TIME;
}

static struct waiting_thread *waiting_thread(struct deferred_chains *chains,
					     const struct raw_sample *sample)
{
	struct waiting_thread *thread = map_get_pointer(&chains->by_tid, sample->tid, 0);

	if (thread)
		return thread;
	thread = xcalloc(1, sizeof(*thread));
	*thread = (struct waiting_thread){ .tid = sample->tid, .time = sample->sample.time };
	map_put_pointer(&chains->by_tid, sample->tid, 0, thread);
	TAILQ_INSERT_TAIL(&chains->waiting, thread, link);
	return thread;
}

static bool hold_sample(struct deferred_chains *chains, const struct event *event,
			const struct raw_record *record)
{
	struct raw_sample sample;

	if (!raw_parse_sample(event, record, &chains->scratch, &sample) ||
	    sample.chain.size < 2 * (size_t)WORD)
		return false;
	const uint8_t *cookie = sample.chain.data + sample.chain.size - WORD;

	if (load_u64(cookie - WORD) != PERF_CONTEXT_USER_DEFERRED)
		return false;
	bool is_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	struct waiting_thread *thread = waiting_thread(chains, &sample);
	struct held_record held = { .record = *record,
				    .chain_at = raw_sample_chain_at(event, record),
				    .cookie = load_u64(cookie),
				    .user_ip = is_user ? sample.ip : 0 };

	held.record.whole.data = (const uint8_t *)bytes_dup(record->whole);
	vec_push(&thread->samples, held);
	chains->size += sizeof(held) + record->whole.size;
	if (chains->size > DEFERRED_SIZE_MAX)
		deferred_chains_give_up(chains);
	return true;
}

static void take_user_chain(struct deferred_chains *chains, const struct event *event,
			    const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);
	struct user_chain user_chain = { .cookie = cursor_u64(&body) };

	user_chain.addresses = cursor_array(&body, cursor_u64(&body), WORD);
	make_ready(chains, raw_parse_trailer(event, record).tid, user_chain);
}

/* A thread that exits or calls exec never returns to the frames that its samples wait for. */
static bool postpone_end_of_program(struct deferred_chains *chains, const struct event *event,
				    const struct raw_record *record)
{
	bool is_exec =
		record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
	struct sideband sideband;
	struct raw_origin origin;

	if ((!is_exec && record->type != PERF_RECORD_EXIT) ||
	    !parse_sideband(event, record, &chains->scratch, &sideband, &origin) ||
	    !make_ready(chains, sideband.tid, (struct user_chain){}))
		return false;
	chains->postponed = *record;
	return true;
}

bool deferred_chains_take(struct deferred_chains *chains, const struct raw_record *record)
{
	int index = raw_header_event_of(chains->header, record);
	const struct event *event = &chains->header->events.items[MAX(index, 0)];

	if (record->type == PERF_RECORD_SAMPLE)
		return index >= 0 && hold_sample(chains, event, record);
	if (record->type != PERF_RECORD_CALLCHAIN_DEFERRED)
		return postpone_end_of_program(chains, event, record);
	take_user_chain(chains, event, record);
	return true;
}

static void add_word(struct buffer *out, uint64_t value, bool swap)
{
	buffer_add_u64(out, swap ? __builtin_bswap64(value) : value);
}

/* Copies a sample, with the user's frames in place of the last two words of its chain. */
static void complete_sample(const struct held_record *held, struct user_chain user_chain,
			    struct buffer *out)
{
	bool swap = held->record.swap;
	struct cursor in = cursor_of(held->record.whole, swap);
	struct bytes head = cursor_bytes(&in, held->chain_at);
	struct bytes kernel = cursor_array(&in, cursor_u64(&in) - 2, WORD);
	struct bytes user =
		user_chain.cookie == held->cookie ? user_chain.addresses : bytes_of(NULL, 0);
	size_t user_count = user.size ? user.size / WORD : held->user_ip != 0;

	cursor_array(&in, 2, WORD);
	out->size = 0;
	buffer_add_bytes(out, head);
	add_word(out, kernel.size / WORD + (user_count ? 1 + user_count : 0), swap);
	buffer_add_bytes(out, kernel);
	if (user_count)
		add_word(out, PERF_CONTEXT_USER, swap);
	if (user.size)
		buffer_add_bytes(out, user);
	else if (held->user_ip)
		add_word(out, held->user_ip, swap);
	buffer_add_bytes(out, cursor_rest(&in));
}

bool deferred_chains_next(struct deferred_chains *chains, struct raw_record *record)
{
	if (chains->ready && chains->next_ready < chains->ready->samples.count) {
		const struct held_record *held =
			&chains->ready->samples.items[chains->next_ready++];

		complete_sample(held, chains->user_chain, &chains->completed);
		*record = held->record;
		record->whole = buffer_bytes(&chains->completed);
		return true;
	}
	drop_ready(chains);
	*record = chains->postponed;
	chains->postponed.type = 0;
	return record->type;
}
