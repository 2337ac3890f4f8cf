#include "annotate.h"

#include <sys/mman.h>

#include "raw/layout.h"
#include "synthesize.h"

void annotator_init(struct annotator *annotator, const struct recording *recording)
{
	*annotator = (struct annotator){ recording,
					 { synthesized_layout(recording) },
					 .jit.clock = recording->settings->clock };
	vec_each(selector, &recording->selectors->list)
		vec_push(&annotator->code_formats,
			 tracepoint_may_have_code(&selector->event)
				 ? tracepoint_create(&selector->event, false, sizeof(long))
				 : NULL);
}

void annotator_release(struct annotator *annotator)
{
	kernel_names_release(&annotator->kernel);
	file_ids_release(&annotator->files);
	jit_watch_release(&annotator->jit);
	vec_each(format, &annotator->code_formats)
		tracepoint_destroy(*format);
	vec_release(&annotator->code_formats);

	vec_release(&annotator->addresses);
}

static inline void name_address(struct annotator *annotator, uint64_t address,
				struct buffer *before)
{
	if (address >> 63 && address < PERF_CONTEXT_MAX)
		kernel_names_add(&annotator->kernel, address, before);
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

static void annotate_mapping(struct annotator *annotator, const struct raw_record *record,
			     uint64_t time)
{
	struct cursor body = raw_record_body(record);
	struct bytes fixed = cursor_bytes(&body, sizeof(struct raw_mapping));
	const char *path = cursor_string(&body);
	struct raw_mapping mapping;

	if (body.overrun)
		return;
	memcpy(&mapping, fixed.data, sizeof(mapping));
	if (mapping.protection & PROT_EXEC)
		jit_watch_note_mapping(&annotator->jit, mapping.pid, path, time);
	if ((record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) || !mapping.inode ||
	    is_anonymous_path(path))
		return;
	struct build_id id = file_ids_find(&annotator->files, &mapping, path);

	if (id.size)
		raw_set_build_id((uint8_t *)record->whole.data, &id);
}

static void annotate_other(struct annotator *annotator, const struct event *event,
			   const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);
	uint64_t first = cursor_u64(&body), second = cursor_u64(&body);
	pid_t pid = (int32_t)first;

	if (record->type == PERF_RECORD_MMAP2)
		annotate_mapping(annotator, record, raw_parse_trailer(event, record).time);
	else if ((record->type == PERF_RECORD_EXIT && pid == (int32_t)second) ||
		 (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)))
		jit_watch_note_end(&annotator->jit, pid, raw_parse_trailer(event, record).time);
	else if (record->type == PERF_RECORD_KSYMBOL)
		kernel_names_note_code(&annotator->kernel, first, (uint32_t)second);
	else if (record->type == PERF_RECORD_LOST)
		annotator->totals.lost_records += second;
	else if (record->type == PERF_RECORD_LOST_SAMPLES)
		annotator->totals.lost_samples += first;
	else if (record->type == PERF_RECORD_THROTTLE)
		annotator->totals.throttles++;
}

void annotate_records(struct annotator *annotator, struct buffer *records, struct buffer *before)
{
	const struct selector *selectors = annotator->recording->selectors->list.items;
	struct raw_record record;

	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		uint32_t selector = recording_writer_of(annotator->recording, &record)->selector;

		if (LIKELY(record.type == PERF_RECORD_SAMPLE))
			annotate_sample(annotator, selector, &record, before);
		else
			annotate_other(annotator, &selectors[selector].event, &record);
	}
}
