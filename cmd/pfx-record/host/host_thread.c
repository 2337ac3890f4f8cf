#include "host_thread.h"

#include <stdatomic.h>

#include "../kernel/record_filter.h"
#include "backdating.h"
#include "os/thread.h"

struct host_thread {
	const struct recording *recording;
	struct backlog *backlog;
	enum backlog_queue next_queue;
	struct os_thread thread;
	atomic_bool has_read_processes;

	struct record_filter *filter;
	struct waits *waits;	 /* or NULL */
	struct java_names *java; /* or NULL */
	struct annotator *annotator;
};

/* Passes on the batches that need not wait for a JVM's names any longer. */
static void pass_on_held(struct host_thread *host, bool is_final)
{
	for (struct batch *batch; (batch = java_names_next(host->java, is_final));)
		backlog_add(host->backlog, host->next_queue, batch);
}

static void handle_batch(struct host_thread *host, struct batch *batch)
{
	record_filter_apply(host->filter, &batch->records);
	if (host->waits && !waits_apply(host->waits, batch)) {
		backlog_give_back(host->backlog, batch);
		return;
	}
	annotator_annotate(host->annotator, batch);
	if (host->java) {
		java_names_hold(host->java, batch);
		pass_on_held(host, false);
	} else {
		backlog_add(host->backlog, host->next_queue, batch);
	}
}

/* The description waits for the batches that may correct it, and they wait for it. */
static void describe_host(struct host_thread *host)
{
	struct batch *description = backlog_spare(host->backlog);
	AUTO_VEC VEC(struct batch *) early = {};
	AUTO(map_release) struct map read_by = {};

	annotator_describe_host(host->annotator, &description->records, &read_by);
	uint64_t all_read_by = clock_now(host->recording->settings->clock);

	if (host->waits)
		waits_find_threads(host->waits);
	host->has_read_processes = true;
	for (bool is_settled = settings_target_command(host->recording->settings); !is_settled;) {
		struct batch *batch = backlog_take(host->backlog, QUEUE_DRAINED, 0);

		if (!batch)
			break;
		backdating_correct(host->recording, &description->records, &read_by, batch);
		vec_push(&early, batch);
		is_settled = batch->drained_from > all_read_by;
	}
	backlog_add(host->backlog, host->next_queue, description);
	vec_each(batch, &early)
		handle_batch(host, *batch);
}

static void *run(void *context)
{
	struct host_thread *host = context;

	describe_host(host);
	while (!backlog_has_ended(host->backlog, QUEUE_DRAINED)) {
		struct batch *batch =
			backlog_take(host->backlog, QUEUE_DRAINED, annotator_poll(host->annotator));

		if (batch)
			handle_batch(host, batch);
	}
	if (host->java)
		pass_on_held(host, true);
	return NULL;
}

struct error *host_thread_start(const struct recording *recording, struct backlog *backlog,
				struct binary_keeper *keeper, struct waits *waits,
				struct host_thread **result)
{
	struct host_thread *host = *result = xcalloc(1, sizeof(*host));

	*host = (struct host_thread){ .recording = recording,
				      .backlog = backlog,
				      .next_queue = selectors_unwind(recording->selectors)
							    ? QUEUE_TO_UNWIND
							    : QUEUE_ANNOTATED,
				      .filter = record_filter_create(recording),
				      .waits = waits,
				      .java = java_names_create(recording) };
	host->annotator = annotator_create(recording, keeper, host->java);
	return os_thread_start(&host->thread, run, host);
}

bool host_thread_has_read_processes(const struct host_thread *host)
{
	return host->has_read_processes;
}

struct totals host_thread_finish(struct host_thread *host, struct report *report)
{
	backlog_close(host->backlog, QUEUE_DRAINED);
	os_thread_join(&host->thread);
	struct totals totals = annotator_totals(host->annotator);

	annotator_report(host->annotator, report);
	java_names_report(host->java, report);
	record_filter_destroy(host->filter);
	annotator_destroy(host->annotator);
	java_names_destroy(host->java);
	free(host);
	return totals;
}
