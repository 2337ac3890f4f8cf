#include "annotate.h"

#include <sys/mman.h>

#include "../kernel/attach.h"
#include "../runtimes/node_logs.h"
#include "copied_code.h"
#include "event/tracepoint.h"
#include "file_ids.h"
#include "jit_watch.h"
#include "kernel_names.h"
#include "machine/item.h"
#include "repair.h"
#include "symtab/binary_cache.h"
#include "symtab/jit.h"
#include "synthesize.h"
#include "wall_time.h"

struct annotator {
	const struct recording *recording;
	struct kernel_names *kernel;
	struct file_ids *files;
	struct binary_keeper *keeper; /* or NULL */
	struct java_names *java;      /* or NULL */
	struct jit_watch *jit;
	struct node_logs node_logs;
	struct copied_code *copies;
	struct repair *repair;
	bool is_repairing; /* a ring has overflowed at some time */
	bool needs_vdso32, has_vdso32;
	uint64_t made_up_by; /* no record that the annotator has made up is later */
	struct totals totals;

	VEC(struct tracepoint *) code_formats; /* by selector, for those whose payloads hold code */
	u64_vec addresses;		       /* found in one such payload */
	uint64_t named[1 << 12];	       /* a cache of kernel addresses that need no record */
};

static snapshot_annotator annotate_snapshot;

struct annotator *annotator_create(const struct recording *recording, struct binary_keeper *keeper,
				   struct java_names *java)
{
	struct annotator *annotator = xcalloc(1, sizeof(*annotator));

	annotator->recording = recording;
	annotator->keeper = keeper;
	annotator->java = java;
	annotator->kernel = kernel_names_create(synthesized_layout(recording));
	annotator->files = file_ids_create();
	annotator->jit = jit_watch_create(recording->settings->clock, java);
	node_logs_init(&annotator->node_logs);
	annotator->copies = copied_code_create(synthesized_layout(recording));
	annotator->repair = repair_create(recording, annotate_snapshot, annotator);
	vec_each(selector, &recording->selectors->list)
		vec_push(&annotator->code_formats,
			 tracepoint_may_have_code(&selector->event)
				 ? tracepoint_create(&selector->event, false, sizeof(long))
				 : NULL);
	return annotator;
}

void annotator_destroy(struct annotator *annotator)
{
	if (!annotator)
		return;
	kernel_names_destroy(annotator->kernel);
	file_ids_destroy(annotator->files);
	jit_watch_destroy(annotator->jit);
	copied_code_destroy(annotator->copies);
	node_logs_remove(&annotator->node_logs);
	repair_destroy(annotator->repair);
	vec_each(format, &annotator->code_formats)
		tracepoint_destroy(*format);
	vec_release(&annotator->code_formats);
	vec_release(&annotator->addresses);
	free(annotator);
}

static inline void name_address(struct annotator *annotator, uint64_t address,
				struct buffer *before)
{
	if (!(address >> 63) || address >= PERF_CONTEXT_MAX)
		return;
	uint64_t *named = &annotator->named[(address ^ address >> 12) % COUNT_OF(annotator->named)];

	if (UNLIKELY(*named != address))
		kernel_names_add(annotator->kernel, *named = address, before);
}

static void annotate_sample(struct annotator *annotator, uint32_t selector,
			    const struct raw_record *record, struct buffer *before)
{
	const struct event *event = &annotator->recording->selectors->list.items[selector].event;
	const struct tracepoint *format = annotator->code_formats.items[selector];
	struct raw_sample raw;

	annotator->totals.samples++;
	if (!raw_parse_sample(event, record, NULL, &raw))
		return;
	if (UNLIKELY(annotator->is_repairing))
		repair_note_sample(annotator->repair, raw.pid, raw.sample.time);
	name_address(annotator, raw.ip, before);
	for (size_t at = 0;
	     at < raw.chain.size && load_u64(raw.chain.data + at) != PERF_CONTEXT_USER;
	     at += sizeof(uint64_t))
		name_address(annotator, load_u64(raw.chain.data + at), before);
	for (size_t i = 0; i < sample_branch_count(&raw.sample); i++) {
		name_address(annotator, sample_branch(&raw.sample, i).from, before);
		name_address(annotator, sample_branch(&raw.sample, i).to, before);
	}
	if (!format)
		return;
	annotator->addresses.count = 0;
	tracepoint_add_code(format, sample_bytes(&raw.sample, PART_PAYLOAD), &annotator->addresses);
	vec_each(address, &annotator->addresses)
		name_address(annotator, *address, before);
}

/* Gives a record that has no build id one, or else a checksum, which it returns. */
static uint32_t identify_file(struct annotator *annotator, const struct raw_record *record,
			      struct raw_mapping mapping, const char *path, uint64_t time)
{
	uint64_t mapped_by = wall_time_of(annotator->recording->settings->clock, time);
	struct file_id id = file_ids_find(annotator->files, &mapping, path, mapped_by);

	/* The kernel's generations have 32 bits, which leaves room for the checksum. */
	mapping.generation |= (uint64_t)id.checksum << 32;
	memcpy((uint8_t *)record->whole.data + RAW_RECORD_HEADER_SIZE, &mapping, sizeof(mapping));
	if (id.build_id.size)
		raw_set_build_id((uint8_t *)record->whole.data, &id.build_id);
	return id.checksum;
}

static void annotate_mapping(struct annotator *annotator, const struct raw_record *record,
			     uint64_t time)
{
	struct cursor body = raw_record_body(record);
	struct bytes fixed = cursor_bytes(&body, sizeof(struct raw_mapping));
	const char *path = cursor_string(&body);
	struct raw_mapping mapping;
	uint32_t checksum = 0;

	if (body.overrun)
		return;
	memcpy(&mapping, fixed.data, sizeof(mapping));
	if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) && mapping.inode &&
	    !may_hold_generated_code(path, mapping.flags))
		checksum = identify_file(annotator, record, mapping, path, time);
	if (!(mapping.protection & PROT_EXEC))
		return;
	struct build_id id = raw_get_build_id(record->whole.data);
	struct build_id key = binary_cache_key(&id, checksum);

	jit_watch_note_mapping(annotator->jit, mapping.pid, path, mapping.flags, time);
	annotator->needs_vdso32 |= mapping.address < UINT32_MAX && !strcmp(path, "[vdso]");
	copied_code_note_mapping(annotator->copies, &mapping, path, time);
	java_names_note_mapping(annotator->java, mapping.pid, path, time);
	if (time && settings_prepare_runtimes(annotator->recording->settings) &&
	    is_anonymous_path(path))
		node_logs_note_process(&annotator->node_logs, mapping.pid,
				       annotator->recording->command);
	if (annotator->keeper && key.size)
		binary_keeper_hold(annotator->keeper, &key, &mapping, path);
}

static void annotate_task_record(struct annotator *annotator, const struct event *event,
				 const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);
	pid_t pid = (pid_t)cursor_u32(&body);
	/* Only forks and exits have these two. */
	pid_t parent = (pid_t)cursor_u32(&body), tid = (pid_t)cursor_u32(&body);
	uint64_t time = raw_parse_trailer(event, record).time;

	if (record->type == PERF_RECORD_MMAP2)
		annotate_mapping(annotator, record, time);
	else if (record->type == PERF_RECORD_FORK && pid == tid)
		jit_watch_note_fork(annotator->jit, pid, parent, time);
	else if ((record->type == PERF_RECORD_EXIT && pid == tid) ||
		 (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)))
		jit_watch_note_end(annotator->jit, pid, time);
	else if (record->type != PERF_RECORD_COMM)
		return;
	if (annotator->is_repairing)
		repair_note_change(annotator->repair, pid, time);
}

/* The overflow record tells readers better than this one when mappings may have been lost. */
static void mark_loss_as_handled(const struct raw_record *record)
{
	uint16_t misc = record->misc | SIDEBAND_MISC_LOSS_HANDLED;

	memcpy((uint8_t *)record->whole.data + offsetof(struct perf_event_header, misc), &misc,
	       sizeof(misc));
}

static void annotate_other(struct annotator *annotator, const struct event *event,
			   const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);
	uint64_t first = cursor_u64(&body), second = cursor_u64(&body);

	switch (record->type) {
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		annotate_task_record(annotator, event, record);
		break;
	case PERF_RECORD_KSYMBOL:
		kernel_names_note_code(annotator->kernel, first, (uint32_t)second);
		break;
	case PERF_RECORD_LOST:
		annotator->totals.losses.records += second;
		mark_loss_as_handled(record);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		annotator->totals.losses.samples += first;
		break;
	case PERF_RECORD_THROTTLE:
		annotator->totals.losses.throttles++;
		break;
	}
}

/* Adds to `before` the records that must precede these. Only samples have any. */
static void annotate_records(struct annotator *annotator, struct bytes records,
			     struct buffer *before)
{
	const struct selector *selectors = annotator->recording->selectors->list.items;

	for (struct raw_record record; raw_take_record(&records, &record);) {
		uint32_t selector = recording_writer_of(annotator->recording, &record)->selector;

		if (LIKELY(record.type == PERF_RECORD_SAMPLE))
			annotate_sample(annotator, selector, &record, before);
		else
			annotate_other(annotator, &selectors[selector].event, &record);
	}
}

/* Adds the records that the mappings seen so far call for. */
static void add_for_mappings(struct annotator *annotator, struct buffer *records)
{
	size_t start = records->size;

	copied_code_collect(annotator->copies, records);
	if (records->size > start)
		annotate_records(annotator, bytes_of(records->data + start, records->size - start),
				 NULL);
	if (annotator->needs_vdso32 && !annotator->has_vdso32)
		synthesize_vdso32(records);
	annotator->has_vdso32 = annotator->needs_vdso32;
}

static void annotate_snapshot(void *annotator, struct buffer *records)
{
	annotate_records(annotator, buffer_bytes(records), NULL);
	add_for_mappings(annotator, records);
}

void annotator_describe_host(struct annotator *annotator, struct buffer *out, struct map *read_by)
{
	AUTO(buffer_release) struct buffer records = {};
	AUTO_VEC u32_vec pids = {};

	synthesize_vdso(out);
	synthesize_cgroups(annotator->recording, out);
	if (annotator->recording->command) {
		synthesize_command(annotator->recording, &records);
		annotate_snapshot(annotator, &records);
		buffer_add_bytes(out, buffer_bytes(&records));
	}
	attach_list_processes(annotator->recording->settings, &pids);
	vec_each(pid, &pids) {
		records.size = 0;
		synthesize_process(annotator->recording, (pid_t)*pid, 0, &records);
		map_put(read_by, *pid, 0, clock_now(annotator->recording->settings->clock));
		annotate_snapshot(annotator, &records);
		buffer_add_bytes(out, buffer_bytes(&records));
	}
}

void annotator_annotate(struct annotator *annotator, struct batch *batch)
{
	size_t kernel_size = batch->records.size;

	annotator->totals.losses.has_overflowed |= batch->overflowed_at != 0;
	annotator->is_repairing = repair_begin_batch(annotator->repair, batch);
	annotate_records(annotator, buffer_bytes(&batch->records), &batch->before);
	add_for_mappings(annotator, &batch->records);
	uint64_t held_from = repair_end_batch(annotator->repair, batch);

	/* Code is named before it runs, so the files now have the names for all these samples. */
	jit_watch_collect(annotator->jit, batch->drained_from, &batch->records);
	batch->watermark = MIN(batch->watermark, held_from - 1);
	batch->complete_until = MIN(batch->drained_from, held_from - 1);
	/*
	 * The end of a round releases everything up to the latest time in the round before. That is
	 * too much if a made-up record was later than the start of this drain.
	 */
	batch->ends_round &= kernel_size && batch->drained_from > annotator->made_up_by;
	if (batch->records.size > kernel_size || held_from != UINT64_MAX)
		annotator->made_up_by = clock_now(annotator->recording->settings->clock);
}

uint64_t annotator_poll(struct annotator *annotator)
{
	return jit_watch_poll(annotator->jit) ? JIT_POLL_INTERVAL : 0;
}

struct totals annotator_totals(const struct annotator *annotator)
{
	return annotator->totals;
}

void annotator_report(const struct annotator *annotator, struct report *report)
{
	jit_watch_report(annotator->jit, report);
}
