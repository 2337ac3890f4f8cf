/*
 * For arm64 under qemu, where nothing can be recorded: writes a recording of itself, with one stack
 * dump that a signal handler takes of the code that it interrupted. Link it statically. If it is
 * built for SVE, one frame's size depends on the vector length, which is sampled as VG.
 */
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline))

enum { REGISTERS = 33, DUMP_SIZE = 2048 };

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#define HAS_VG 1ULL
#else
#define HAS_VG 0ULL
#endif

extern char __executable_start[], etext[];
static volatile int sink;

static struct {
	char magic[8];
	uint64_t size;
	struct perf_event_header attr_header;
	struct perf_event_attr attr;
	struct perf_event_header map_header;
	uint64_t map_task, start, length, offset;
	char path[256];
	struct sample {
		struct perf_event_header header;
		uint64_t ip, task, frames, abi, registers[REGISTERS + HAS_VG], size;
		char stack[DUMP_SIZE];
		uint64_t copied;
	} sample;
} recording = {
	"PERFILE2",
	16,
	{ 64, 0, 8 + sizeof(struct perf_event_attr) },
	{ PERF_TYPE_SOFTWARE, sizeof(struct perf_event_attr),
	  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN |
			 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
	  .sample_regs_user = ((1ULL << REGISTERS) - 1) | HAS_VG << 46,
	  .sample_stack_user = DUMP_SIZE },
	{ PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, 40 + 256 },
	.sample = { { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(struct sample) },
		    .abi = PERF_SAMPLE_REGS_ABI_64,
		    .size = DUMP_SIZE,
		    .copied = DUMP_SIZE },
};

/* arm64's context has a fault address, and then x0 to x30, sp and pc: perf's own order. */
static void take_dump(int number, siginfo_t *info, void *context)
{
	struct sample *sample = &recording.sample;

	memcpy(sample->registers, (char *)&((ucontext_t *)context)->uc_mcontext + 8,
	       REGISTERS * sizeof(uint64_t));
	memcpy(sample->stack, (void *)sample->registers[31], DUMP_SIZE);
	sample->ip = sample->registers[32];
}

FRAME static void leaf(void)
{
	sink += raise(SIGUSR1);
}

FRAME static void middle(int size)
{
	volatile char variable[size];

	variable[0] = 1;
	leaf();
	sink += variable[0];
}

FRAME static void outer(void)
{
#ifdef __ARM_FEATURE_SVE
	volatile svint32_t vector = svdup_s32(1);

	recording.sample.registers[REGISTERS] = svcntd();
#endif
	middle(100 + sink);
	sink++;
}

int main(int argc, char **argv)
{
	recording.map_task = recording.sample.task = 7ULL << 32 | 7;
	recording.start = (uintptr_t)__executable_start;
	recording.length = (uintptr_t)etext - recording.start;
	snprintf(recording.path, sizeof(recording.path), "%s", argv[0]);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = take_dump, .sa_flags = SA_SIGINFO },
		  NULL);
	outer();
	return fwrite(&recording, sizeof(recording), 1, stdout) != 1;
}
