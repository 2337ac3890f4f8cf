#include "dumps.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "event/registers.h"
#include "os/file.h"
#include "raw/writer.h"

enum { WORD = sizeof(uint64_t) };

void dump_trimmer_release(struct dump_trimmer *trimmer)
{
	vec_release(&trimmer->landmarks);
	map_release(&trimmer->by_thread);
}

void dump_trimmer_begin(struct dump_trimmer *trimmer, struct buffer *out)
{
	enum { THREADS_MAX = 1 << 16 };

	if (trimmer->landmarks.count > THREADS_MAX)
		dump_trimmer_release(trimmer);
	trimmer->out = out;
	trimmer->batch++;
}

static struct landmark find_landmark(pid_t pid, pid_t tid)
{
	enum { START_OF_STACK = 28, START_OF_ARGUMENTS = 48 };
	uint64_t head = 0, size;

	if (pid == tid) { /* argv[0], which follows argc */
		struct process_stat stat = file_read_process_stat(pid);

		return (struct landmark){ stat.fields[START_OF_STACK] + WORD,
					  stat.fields[START_OF_ARGUMENTS] };
	}
	/*
	 * The C library keeps this list at the top of a thread's stack. Empty, it
	 * points to itself.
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

/* 0 unless the dump shows the landmark. */
static size_t size_up_to(const struct landmark *landmark, struct bytes dump, uint64_t start)
{
	struct cursor in = cursor_of(dump, false);

	cursor_skip(&in, landmark->address - start);
	return landmark->value && cursor_u64(&in) == landmark->value ? in.at - dump.data : 0;
}

static struct bytes needed_part(struct dump_trimmer *trimmer, const struct event *event,
				const struct raw_sample *raw)
{
	struct bytes dump = sample_bytes(&raw->sample, PART_STACK);
	uint64_t start = stack_pointer(event, &raw->sample);

	if (!map_get(&trimmer->by_thread, raw->tid, 0))
		map_put(&trimmer->by_thread, raw->tid, 0, trimmer->landmarks.count + 1);
	struct landmark *landmark =
		vec_slot(&trimmer->landmarks, map_get(&trimmer->by_thread, raw->tid, 0) - 1);

	/* The kernel is asked seldom, since it keeps us waiting for a process that is in exec. */
	if (dump.size && landmark->batch != trimmer->batch && !size_up_to(landmark, dump, start)) {
		*landmark = find_landmark(raw->pid, raw->tid);
		landmark->batch = trimmer->batch;
	}
	return bytes_of(dump.data, (size_up_to(landmark, dump, start) ?: dump.size) / WORD * WORD);
}

void dump_trimmer_add(void *context, struct bytes bytes)
{
	struct dump_trimmer *trimmer = context;
	struct buffer *out = trimmer->out;
	struct raw_record record;
	struct raw_sample raw;

	raw_record_init(&record, bytes, false);
	const struct event *event = recording_event(
		trimmer->recording, recording_writer_of(trimmer->recording, &record));

	if (record.type != PERF_RECORD_SAMPLE || !raw_parse_sample(event, &record, NULL, &raw) ||
	    !raw.stack_at) {
		buffer_add_bytes(out, bytes);
		return;
	}
	/* A dump is its size, its bytes and, unless it is empty, how many of them were copied. */
	size_t rest = raw.stack_at + WORD + load_u64(bytes.data + raw.stack_at) + WORD;
	struct bytes dump = needed_part(trimmer, event, &raw);
	size_t start = out->size;

	buffer_add(out, bytes.data, raw.stack_at);
	buffer_add_u64(out, dump.size);
	buffer_add_bytes(out, dump);
	if (dump.size)
		buffer_add_u64(out, dump.size);
	buffer_add(out, bytes.data + rest, bytes.size - rest);
	raw_end(out, start);
}
