#include "dumps.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "event/registers.h"

enum {
	WORD = sizeof(uint64_t)
};

/* False unless it is a sample with a dump. */
static bool parse(const struct counters *counters, const struct raw_record *record,
		  struct raw_sample *raw)
{
	return record->type == PERF_RECORD_SAMPLE &&
	       raw_parse_sample(counters_event(counters, counters_writer_of(counters, record)),
				record, NULL, raw) &&
	       raw->stack_at;
}

/* Moves a sample to a place that is not after its own, with `size` bytes of dump. Returns its size.
 */
static size_t move_shortened(struct bytes record, size_t stack_at, uint64_t size, char *to)
{
	size_t rest_at = stack_at + WORD + load_u64(record.data + stack_at) + WORD;
	size_t end = stack_at + WORD + (size -= size % WORD);

	memmove(to, record.data, end);
	memcpy(to + stack_at, &size, WORD);
	if (size) { /* how much of it was copied */
		memcpy(to + end, &size, WORD);
		end += WORD;
	}
	memmove(to + end, record.data + rest_at, record.size - rest_at);
	uint16_t whole = end + record.size - rest_at;

	memcpy(to + offsetof(struct perf_event_header, size), &whole, sizeof(whole));
	return whole;
}

void dump_add_unpadded(const struct counters *counters, struct bytes record, struct buffer *out)
{
	struct raw_record parsed;
	struct raw_sample raw;

	raw_record_init(&parsed, record, false);
	if (parse(counters, &parsed, &raw))
		out->size += move_shortened(record, raw.stack_at,
					    sample_bytes(&raw.sample, PART_STACK).size,
					    buffer_room(out, record.size));
	else
		buffer_add_bytes(out, record);
}

/*
 * A word that lies above all of a thread's frames, and the value that it has. A dump is cut only if
 * it shows that value there, since the thread may have become another one since the sample.
 */
struct landmark {
	uint64_t address, value;
};

static struct landmark find_landmark(pid_t pid, pid_t tid)
{
	enum {
		START_OF_STACK = 28,
		START_OF_ARGUMENTS = 48
	};
	uint64_t head = 0, size;

	if (pid == tid) { /* argv[0], which follows argc */
		struct process_stat stat = file_read_process_stat(pid);

		return (struct landmark){ stat.fields[START_OF_STACK] + WORD,
					  stat.fields[START_OF_ARGUMENTS] };
	}
	/* The C library keeps this list at the top of a thread's stack. Empty, it points to itself.
	 */
	syscall(SYS_get_robust_list, tid, &head, &size);
	return (struct landmark){ head, head };
}

static uint64_t stack_pointer(const struct event *event, const struct sample *sample)
{
	struct cursor registers = cursor_of(sample_bytes(sample, PART_USER_REGS), false);
	uint64_t lower = event->attr.sample_regs_user & ((1ULL << native_stack_register()) - 1);

	cursor_array(&registers, 1 /* the ABI */ + __builtin_popcountll(lower), WORD);
	return cursor_u64(&registers);
}

static size_t needed_size(struct bytes dump, uint64_t start, struct landmark landmark)
{
	struct cursor in = cursor_of(dump, false);

	cursor_skip(&in, landmark.address - start);
	return landmark.value && cursor_u64(&in) == landmark.value ? (size_t)(in.at - dump.data)
								   : dump.size;
}

void dumps_trim_to_stacks(const struct counters *counters, struct buffer *records)
{
	AUTO_VEC VEC(struct landmark) landmarks = {};
	AUTO(map_release) struct map by_thread = {};
	struct raw_record record;
	struct raw_sample raw;
	size_t kept = 0;

	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		if (!parse(counters, &record, &raw)) {
			memmove(records->data + kept, record.whole.data, record.whole.size);
			kept += record.whole.size;
			continue;
		}
		if (!map_get(&by_thread, raw.tid, 0)) {
			vec_push(&landmarks, find_landmark(raw.pid, raw.tid));
			map_put(&by_thread, raw.tid, 0, landmarks.count);
		}
		const struct event *event =
			counters_event(counters, counters_writer_of(counters, &record));
		size_t size = needed_size(sample_bytes(&raw.sample, PART_STACK),
					  stack_pointer(event, &raw.sample),
					  landmarks.items[map_get(&by_thread, raw.tid, 0) - 1]);

		kept += move_shortened(record.whole, raw.stack_at, size, records->data + kept);
	}
	records->size = kept;
}
