#include "samples.h"

#include <errno.h>
#include <sys/uio.h>

#include "../kernel/stack_dump.h"
#include "event/registers.h"
#include "os/file.h"
#include "raw/writer.h"
#include "symtab/elf.h"

enum { WORD = sizeof(uint64_t) };

/* Adds the fields up to the registers. The call chain is empty. */
static size_t begin_sample(const struct event *event, const struct thread_ids *thread, uint64_t ip,
			   struct buffer *out)
{
	size_t start = raw_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	buffer_add_u64(out, 0); /* the id */
	buffer_add_u64(out, ip);
	buffer_add_u32(out, thread->pid);
	buffer_add_u32(out, thread->tid);
	buffer_add_u64(out, 0); /* the time */
	if (event_samples(event, PERF_SAMPLE_CPU))
		buffer_add_u64(out, thread->cpu);
	buffer_add_u64(out, 0); /* the period */
	buffer_add_u64(out, 0);
	return start;
}

void add_timed_sample(const struct sample_form *form, const struct thread_ids *thread,
		      struct bytes stack, uint64_t time, uint64_t period, struct buffer *out)
{
	size_t start = out->size, time_at = raw_sample_time_at(form->event);
	size_t period_at =
		time_at + WORD + (event_samples(form->event, PERF_SAMPLE_CPU) ? WORD : 0);

	buffer_add_bytes(out, stack);
	if (!stack.size) {
		begin_sample(form->event, thread, 0, out);
		buffer_add_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
		buffer_add_u64(out, 0); /* the size of the dump */
		raw_end(out, start);
	}
	memcpy(out->data + start + RAW_RECORD_HEADER_SIZE, &form->id, WORD);
	memcpy(out->data + start + time_at, &time, WORD);
	memcpy(out->data + start + period_at, &period, WORD);
}

/* The file ends with the two registers if the thread is blocked, and otherwise says "running". */
static enum snapshot_result read_registers(pid_t tid, uint64_t *sp, uint64_t *pc)
{
	AUTO_FREE char *text = file_read_text("/proc/%d/syscall", tid);

	if (!text)
		return errno == EACCES || errno == EPERM ? SNAPSHOT_REFUSED : SNAPSHOT_NO_STACK;
	for (char *rest = text, *word; (word = strsep(&rest, " "));) {
		*sp = *pc;
		*pc = strtoull(word, NULL, 16);
	}
	return !strcmp(text, "running") ? SNAPSHOT_TOO_LATE
	       : *sp && *pc		? SNAPSHOT_TAKEN
					: SNAPSHOT_NO_STACK;
}

/* Low addresses only suggest a 32-bit program, since a 64-bit one can have its stack there too. */
static uint64_t abi_of(pid_t tid, uint64_t sp, uint64_t pc)
{
	if (sp > UINT32_MAX || pc > UINT32_MAX)
		return PERF_SAMPLE_REGS_ABI_64;
	AUTO_FREE char *path = xasprintf("/proc/%d/exe", tid);
	AUTO_ELF struct elf_file *program = elf_file_open(path);

	return program && gelf_getclass(program->elf) == ELFCLASS32 ? PERF_SAMPLE_REGS_ABI_32
								    : PERF_SAMPLE_REGS_ABI_64;
}

static void add_registers(const struct event *event, pid_t tid, uint64_t sp, uint64_t pc,
			  struct buffer *out)
{
	buffer_add_u64(out, abi_of(tid, sp, pc));
	for (uint64_t left = event->attr.sample_regs_user; left; left &= left - 1) {
		unsigned number = __builtin_ctzll(left);

		buffer_add_u64(out, number == STACK_REGISTER ? sp
				    : number == PC_REGISTER  ? pc
							     : REGISTER_UNKNOWN);
	}
}

/* Returns how many bytes it read. A stack may end at any page, so each is asked for by itself. */
static size_t read_memory(pid_t tid, uint64_t address, struct iovec to)
{
	enum { PAGE = 4096 };
	struct iovec pages[DUMP_SIZE_MAX / PAGE + 2];
	size_t count = 0;

	for (uint64_t end = address + to.iov_len, next; address < end; address = next) {
		next = MIN(ALIGN_UP(address + 1, PAGE), end);
		pages[count++] =
			(struct iovec){ .iov_base = (void *)address, .iov_len = next - address };
	}
	ssize_t size = process_vm_readv(tid, &to, 1, pages, count, 0);

	return MAX(size, 0);
}

enum snapshot_result take_snapshot(const struct event *event, const struct thread_ids *thread,
				   struct buffer *stack)
{
	uint64_t sp = 0, pc = 0;
	enum snapshot_result result = read_registers(thread->tid, &sp, &pc);

	if (result != SNAPSHOT_TAKEN)
		return result;
	size_t start = begin_sample(event, thread, pc, stack);

	add_registers(event, thread->tid, sp, pc, stack);
	size_t wanted = MIN(event->attr.sample_stack_user,
			    RAW_RECORD_MAX - (stack->size - start) - 2 * WORD);
	struct iovec dump = { .iov_base = buffer_room(stack, WORD + wanted) + WORD,
			      .iov_len = wanted };
	uint64_t size = read_memory(thread->tid, sp, dump) / WORD * WORD;

	/* A dump is its size, its bytes and, unless it is empty, how many of them are filled in. */
	buffer_add_u64(stack, size);
	stack->size += size;
	if (size)
		buffer_add_u64(stack, size);
	raw_end(stack, start);
	return SNAPSHOT_TAKEN;
}
