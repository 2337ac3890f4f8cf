#include "stack_trimmer.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "../kernel/stack_dump.h"
#include "event/registers.h"
#include "os/file.h"

enum { WORD = sizeof(uint64_t), THREADS_MAX = 1 << 16 };

/*
 * A word that lies above all of a thread's frames, and its value. A dump is cut there only if it
 * shows that value, since the thread may have become another one since the sample.
 */
struct stack_top {
	uint64_t address, value;
	uint64_t batch; /* in which it was last looked up */
};

struct stack_trimmer {
	const struct recording *recording;
	uint64_t batch;
	VEC(struct stack_top) tops;
	struct map by_thread; /* an index in `tops`, plus one */
};

struct stack_trimmer *stack_trimmer_create(const struct recording *recording)
{
	struct stack_trimmer *trimmer = xcalloc(1, sizeof(*trimmer));

	trimmer->recording = recording;
	return trimmer;
}

static void forget_threads(struct stack_trimmer *trimmer)
{
	vec_release(&trimmer->tops);
	map_release(&trimmer->by_thread);
}

void stack_trimmer_destroy(struct stack_trimmer *trimmer)
{
	if (trimmer)
		forget_threads(trimmer);
	free(trimmer);
}

static struct stack_top find_stack_top(pid_t pid, pid_t tid)
{
	enum { START_OF_STACK = 28, START_OF_ARGUMENTS = 48 };
	uint64_t head = 0, size;

	if (pid == tid) { /* argv[0], which follows argc */
		struct process_stat stat = file_read_process_stat(pid);

		return (struct stack_top){ stat.fields[START_OF_STACK] + WORD,
					   stat.fields[START_OF_ARGUMENTS] };
	}
	/*
	 * The C library keeps this list at the top of a thread's stack. Empty, it
	 * points to itself.
	 */
	syscall(SYS_get_robust_list, tid, &head, &size);
	return (struct stack_top){ head, head };
}

static uint64_t stack_pointer(const struct event *event, const struct sample *sample)
{
	struct cursor registers = cursor_of(sample_bytes(sample, PART_USER_REGS), false);
	uint64_t lower = event->attr.sample_regs_user & ((1ULL << native_stack_register()) - 1);

	cursor_array(&registers, 1 /* the ABI */ + __builtin_popcountll(lower), WORD);
	return cursor_u64(&registers);
}

/* 0 unless the dump shows the top of the stack. */
static size_t size_up_to(const struct stack_top *top, struct bytes dump, uint64_t start)
{
	struct cursor in = cursor_of(dump, false);

	cursor_skip(&in, top->address - start);
	return top->value && cursor_u64(&in) == top->value ? in.at - dump.data : 0;
}

static struct bytes needed_part(struct stack_trimmer *trimmer, const struct event *event,
				const struct raw_sample *raw)
{
	struct bytes dump = sample_bytes(&raw->sample, PART_STACK);
	uint64_t start = stack_pointer(event, &raw->sample);

	if (!map_get(&trimmer->by_thread, raw->tid, 0))
		map_put(&trimmer->by_thread, raw->tid, 0, trimmer->tops.count + 1);
	struct stack_top *top =
		vec_slot(&trimmer->tops, map_get(&trimmer->by_thread, raw->tid, 0) - 1);

	/* The kernel is asked seldom, since it keeps us waiting for a process that is in exec. */
	if (dump.size && top->batch != trimmer->batch && !size_up_to(top, dump, start)) {
		*top = find_stack_top(raw->pid, raw->tid);
		top->batch = trimmer->batch;
	}
	return bytes_of(dump.data, (size_up_to(top, dump, start) ?: dump.size) / WORD * WORD);
}

void stack_trimmer_apply(struct stack_trimmer *trimmer, struct buffer *records)
{
	const struct recording *recording = trimmer->recording;
	struct raw_record record;
	size_t kept = 0;

	if (!selectors_sample(recording->selectors, PERF_SAMPLE_STACK_USER))
		return;
	if (trimmer->tops.count > THREADS_MAX)
		forget_threads(trimmer);
	trimmer->batch++;
	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		const struct event *event =
			recording_event(recording, recording_writer_of(recording, &record));
		struct raw_sample raw;

		if (stack_dump_find(event, &record, &raw)) {
			kept += stack_dump_copy_cut(&record, &raw,
						    needed_part(trimmer, event, &raw).size,
						    records->data + kept);
		} else {
			memmove(records->data + kept, record.whole.data, record.whole.size);
			kept += record.whole.size;
		}
	}
	records->size = kept;
}
