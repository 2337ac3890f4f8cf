#include "host_thread.h"

#include "../kernel/record_filter.h"
#include "os/thread.h"

struct host_thread {
	struct backlog *backlog;
	enum backlog_queue next_queue;
	struct os_thread thread;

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

static void *run(void *context)
{
	struct host_thread *host = context;
	struct batch *batch = backlog_spare(host->backlog);

	annotator_describe_host(host->annotator, &batch->records);
	backlog_add(host->backlog, host->next_queue, batch);
	if (host->waits)
		waits_find_threads(host->waits);
	while (!backlog_has_ended(host->backlog, QUEUE_DRAINED)) {
		batch = backlog_take(host->backlog, QUEUE_DRAINED, annotator_poll(host->annotator));
		if (!batch)
			continue;
		record_filter_apply(host->filter, &batch->records);
		if (host->waits && !waits_apply(host->waits, batch)) {
			backlog_give_back(host->backlog, batch);
			continue;
		}
		annotator_annotate(host->annotator, batch);
		if (host->java) {
			java_names_hold(host->java, batch);
			pass_on_held(host, false);
		} else {
			backlog_add(host->backlog, host->next_queue, batch);
		}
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

	*host = (struct host_thread){ .backlog = backlog,
				      .next_queue = selectors_unwind(recording->selectors)
							    ? QUEUE_TO_UNWIND
							    : QUEUE_ANNOTATED,
				      .filter = record_filter_create(recording),
				      .waits = waits,
				      .java = java_names_create(recording) };
	host->annotator = annotator_create(recording, keeper, host->java);
	return os_thread_start(&host->thread, run, host);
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
