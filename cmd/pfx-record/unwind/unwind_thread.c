#include "unwind_thread.h"

#include "chains.h"
#include "os/jobs.h"
#include "os/thread.h"

enum {
	/* A thread is worth starting for a millisecond or two of work. */
	PIECE_SAMPLES = 256,
	PIECES_PER_THREAD = 4,
	/* Batches stop waiting beyond this, as they would for ever if the clock were set back. */
	WAITING_BATCHES_MAX = 32,
};

struct waiting_batch {
	struct batch *batch;
	uint64_t latest_sample; /* its time */
	u64_vec piece_ends;	/* the offsets in its records at which the work can be divided */
};

/* What one thread needs to do its share of a batch. */
struct worker {
	const struct recording *recording;
	struct rules *rules;
	struct stack_tops *tops;
	struct bytes share;
	struct buffer out;
	struct os_thread thread;
};

struct unwind_thread {
	const struct recording *recording;
	struct backlog *backlog;
	struct os_thread thread;

	struct history *history;
	struct shared_rules *shared_rules;
	pthread_mutex_t binaries_lock;
	VEC(struct waiting_batch) waiting; /* oldest first */
	size_t waiting_size;		   /* of their records */
	VEC(struct worker) workers;	   /* the first is this thread itself */
	size_t cpu_count;
};

static void receive(struct unwind_thread *thread, struct batch *batch)
{
	struct waiting_batch waiting = { .batch = batch };
	struct bytes left = buffer_bytes(&batch->records);
	size_t samples = 0;

	for (struct raw_record record; raw_take_record(&left, &record);) {
		const struct selector *selector =
			recording_unwound_selector(thread->recording, &record);

		if (!selector) {
			history_note(thread->history, &record);
			continue;
		}
		size_t time_at = raw_sample_time_at(&selector->event);
		uint64_t time = time_at ? load_u64(record.whole.data + time_at) : batch->drained_by;

		waiting.latest_sample = MAX(waiting.latest_sample, time);
		if (++samples % PIECE_SAMPLES == 0)
			vec_push(&waiting.piece_ends, batch->records.size - left.size);
	}
	vec_push(&waiting.piece_ends, batch->records.size);
	vec_push(&thread->waiting, waiting);
	thread->waiting_size += batch->records.size;
}

static void *work(void *context)
{
	struct worker *worker = context;

	chains_complete(worker->recording, worker->rules, worker->tops, worker->share,
			&worker->out);
	return NULL;
}

/* Returns the records with their call chains completed, in the same order. */
static struct buffer complete(struct unwind_thread *thread, const struct waiting_batch *waiting)
{
	const u64_vec *ends = &waiting->piece_ends;
	size_t count = MIN(1 + (ends->count - 1) / PIECES_PER_THREAD, thread->cpu_count);
	struct buffer result = {};

	while (thread->workers.count < count)
		vec_push(&thread->workers,
			 (struct worker){ .recording = thread->recording,
					  .tops = backlog_stack_tops(thread->backlog),
					  .rules = rules_create(thread->history,
								thread->shared_rules,
								&thread->binaries_lock) });
	for (size_t i = 0, start = 0; i < count; i++) {
		struct worker *worker = &thread->workers.items[i];
		size_t end = ends->items[ends->count * (i + 1) / count - 1];

		worker->share = bytes_of(waiting->batch->records.data + start, end - start);
		worker->out.size = 0;
		if (i)
			os_thread_try_start(&worker->thread, work, worker);
		start = end;
	}
	for (size_t i = 0; i < count; i++) {
		struct worker *worker = &thread->workers.items[i];

		if (!os_thread_join(&worker->thread))
			work(worker);
		buffer_add_bytes(&result, buffer_bytes(&worker->out));
	}
	return result;
}

static void forget_rules(struct unwind_thread *thread)
{
	shared_rules_clear(thread->shared_rules);
	vec_each(worker, &thread->workers)
		rules_forget(worker->rules);
}

static void pass_on_oldest(struct unwind_thread *thread)
{
	struct waiting_batch *oldest = thread->waiting.items;
	struct batch *batch = oldest->batch;

	thread->waiting_size -= batch->records.size;
	if (batch->records.size)
		backlog_replace_records(thread->backlog, batch, complete(thread, oldest));
	uint64_t watermark = batch->watermark;

	backlog_add(thread->backlog, QUEUE_ANNOTATED, batch);
	vec_release(&oldest->piece_ends);
	memmove(oldest, oldest + 1, --thread->waiting.count * sizeof(*oldest));
	if (history_forget(thread->history, watermark) ||
	    shared_rules_are_crowded(thread->shared_rules))
		forget_rules(thread);
}

static bool is_oldest_due(const struct unwind_thread *thread, uint64_t complete_until)
{
	size_t count = thread->waiting.count;

	return count && (thread->waiting.items[0].latest_sample <= complete_until ||
			 count > WAITING_BATCHES_MAX ||
			 (count > 1 && thread->waiting_size > BACKLOG_MAX / 2));
}

static void advance(struct unwind_thread *thread, uint64_t complete_until)
{
	if (history_advance(thread->history, complete_until))
		forget_rules(thread);
	while (is_oldest_due(thread, complete_until))
		pass_on_oldest(thread);
}

static void *run(void *context)
{
	struct unwind_thread *thread = context;

	pthread_setname_np(pthread_self(), "pfx-unwind"); /* which --exclude-perf knows */
	thread->history = history_create(thread->recording);
	for (struct batch *batch; (batch = backlog_take(thread->backlog, QUEUE_TO_UNWIND, 0));) {
		receive(thread, batch);
		advance(thread, batch->complete_until);
	}
	advance(thread, UINT64_MAX);
	return NULL;
}

struct error *unwind_thread_start(const struct recording *recording, struct backlog *backlog,
				  struct unwind_thread **result)
{
	*result = NULL;
	if (!selectors_unwind(recording->selectors))
		return NULL;
	struct unwind_thread *thread = *result = xcalloc(1, sizeof(*thread));

	*thread = (struct unwind_thread){
		.recording = recording,
		.backlog = backlog,
		.shared_rules = shared_rules_create(),
		.binaries_lock = PTHREAD_MUTEX_INITIALIZER,
		.cpu_count = usable_cpu_count(),
	};
	return os_thread_start(&thread->thread, run, thread);
}

void unwind_thread_finish(struct unwind_thread *thread)
{
	if (!thread)
		return;
	backlog_close(thread->backlog, QUEUE_TO_UNWIND);
	os_thread_join(&thread->thread);
	vec_each(worker, &thread->workers) {
		rules_destroy(worker->rules);
		buffer_release(&worker->out);
	}
	vec_release(&thread->workers);
	vec_release(&thread->waiting);
	shared_rules_destroy(thread->shared_rules);
	history_destroy(thread->history);
	free(thread);
}
