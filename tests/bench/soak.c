/*
 * soak SAMPLES PROCESSES: writes an endless-looking raw stream without marks of rounds. Each short
 * process maps this program at an address of its own, and its samples have call chains.
 *
 * soak SAMPLES: writes a stream in which nearly every sample has a stack of its own.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WRITE(value) fwrite_unlocked(&(value), sizeof(value), 1, stdout)

static uint64_t now = 1;

/* `body` is followed by its text, and then by the task and the time. */
static void write_note(uint32_t type, uint64_t task, const uint64_t *body, size_t words,
		       const char *text)
{
	char padded[256] = {};
	size_t length = text ? snprintf(padded, sizeof(padded), "%s", text) / 8 * 8 + 8 : 0;
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER, 24 + 8 * words + length };

	WRITE(header);
	fwrite_unlocked(body, 8, words, stdout);
	fwrite_unlocked(padded, 1, length, stdout);
	WRITE(task);
	WRITE(now);
}

static void write_process(uint64_t pid, long samples, const char *path)
{
	uint64_t task = pid << 32 | pid, base = 0x550000000000 + (pid << 20);
	uint64_t family[] = { pid | 1ULL << 32, pid | 1ULL << 32, now };

	write_note(PERF_RECORD_FORK, task, family, 3, NULL);
	write_note(PERF_RECORD_COMM, task, &task, 1, "short");
	write_note(PERF_RECORD_MMAP, task, (uint64_t[]){ task, base, 0x2000, 0 }, 4, path);
	for (long i = 0; i < samples; i++) {
		uint64_t ip = base + 0x1100 + i % 97;
		struct {
			struct perf_event_header header;
			uint64_t words[7];
		} sample = { { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(sample) },
			     { ip, task, ++now, 3, PERF_CONTEXT_USER, ip, base + 0x1180 } };

		WRITE(sample);
	}
	write_note(PERF_RECORD_EXIT, task, family, 3, NULL);
}

enum { FUNCTIONS = 4096, FUNCTION_SIZE = 256, CALLEES = 4, DEPTH_MIN = 16, DEPTH_MAX = 32 };

static uint64_t function_address(uint64_t function)
{
	return 0xffffffffc0000000 + function * FUNCTION_SIZE;
}

/* Code that the kernel generated is named by the stream itself, so this needs no binary. */
static void write_functions(void)
{
	for (int function = 0; function < FUNCTIONS; function++) {
		char name[32];

		snprintf(name, sizeof(name), "function_%d", function);
		write_note(PERF_RECORD_KSYMBOL, 0,
			   (uint64_t[]){ function_address(function), FUNCTION_SIZE }, 2, name);
	}
}

/* A random walk from the first function, in which each function has a few callees. */
static void write_random_stack(void)
{
	uint64_t depth = DEPTH_MIN + random() % (DEPTH_MAX - DEPTH_MIN + 1), function = 0;
	uint64_t words[5 + DEPTH_MAX] = { 0, 0, ++now, depth + 1, PERF_CONTEXT_KERNEL };
	struct perf_event_header header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
					    sizeof(header) + 8 * (5 + depth) };

	for (uint64_t frame = depth; frame--;) {
		words[0] = words[5 + frame] = function_address(function) + 16;
		function = ((function * CALLEES + random() % CALLEES + 1) * 2654435761 >> 12) %
			   FUNCTIONS;
	}
	WRITE(header);
	fwrite_unlocked(words, 8, 5 + depth, stdout);
}

int main(int argc, char **argv)
{
	long samples = strtol(argv[1], NULL, 10),
	     processes = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	struct {
		char magic[8];
		uint64_t size;
		struct perf_event_header header;
		struct perf_event_attr attr;
	} start = { "PERFILE2",
		    16,
		    { 64, 0, sizeof(start) - 16 },
		    { PERF_TYPE_SOFTWARE, sizeof(start.attr), .sample_period = 1,
		      .sample_id_all = 1,
		      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				     PERF_SAMPLE_CALLCHAIN } };
	static char buffer[1 << 17];

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	WRITE(start);
	for (long i = 0; i < processes; i++)
		write_process(2 + i, samples / processes, argv[0]);
	if (!processes)
		write_functions();
	for (long i = 0; !processes && i < samples; i++)
		write_random_stack();
	return fclose(stdout);
}
