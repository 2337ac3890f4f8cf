/*
 * runtime STEP...: a small JIT runtime for x86-64, with one place for code. The steps are:
 *
 *	memfd		moves that place into a memfd, which it maps twice
 *	run=NAME	runs the code, with NAME as the thread's name
 *	map=NAME	adds a name for the code to the perf map
 *	snapshot=NAME	writes the perf map anew, with that name
 *	load=NAME	adds a name to the jitdump, which is buffered
 *	overlong=NAME	the same, in a record that claims far more code than it holds
 *	undersized=NAME	the same, in a record that has no room for its name
 *	garbage		adds bytes to the jitdump that are no record
 *	lines=SHIFT	adds the code's lines, with this much added to their addresses
 *	cfi		adds its unwinding information
 *	flush		writes the jitdump's buffer
 *	idle		lets the recorder catch up
 *	fork		has a child take the steps up to "exit", and then takes those after it
 *
 * The perf maps' paths are left in the file "maps".
 */
#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* sub $40, %rsp; 1: dec %rdi; jnz 1b; add $40, %rsp; ret */
static const char code[] = "\x48\x83\xec\x28\x48\xff\xcf\x75\xfb\x48\x83\xc4\x28\xc3";
enum { CODE_SIZE = sizeof(code) - 1, PAGE = 4096 };

static char *place;
static FILE *dump;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void move_to_memfd(void)
{
	int fd = memfd_create("doublemapper", 0);

	(void)!ftruncate(fd, PAGE);
	memcpy(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), code, CODE_SIZE);
	place = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
}

__attribute__((noinline)) void run(const char *name)
{
	uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 100000000;

	prctl(PR_SET_NAME, name);
	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		((void (*)(long))place)(3000000);
	prctl(PR_SET_NAME, "between");
}

static void name_in_map(const char *name, const char *mode)
{
	char path[4096];

	sprintf(path, "%s/perf-%d.map", getenv("DOTNET_PerfMapJitDumpPath") ?: "/tmp", getpid());
	FILE *map = fopen(path, mode), *to_remove = fopen("maps", "a");

	fprintf(map, "%p %x %s\n", place, CODE_SIZE, name);
	fprintf(to_remove, "%s\n", path);
	fclose(map);
	fclose(to_remove);
}

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

static void open_dump(void)
{
	static char buffer[1 << 16];
	char path[32];

	sprintf(path, "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	setvbuf(dump, buffer, _IOFBF, sizeof(buffer));
	PUT(uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, getpid());
	PUT(uint64_t, now(CLOCK_MONOTONIC), 0);
	(void)mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
}

static void begin_record(uint32_t type, size_t size)
{
	if (!dump)
		open_dump();
	PUT(uint32_t, type, 16 + size);
	PUT(uint64_t, now(CLOCK_MONOTONIC));
}

static void name_in_dump(const char *name, size_t stated_size, bool is_undersized)
{
	static uint64_t index;

	begin_record(0, 40 + (is_undersized ? 0 : strlen(name) + 1 + stated_size));
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, (uintptr_t)place, (uintptr_t)place, stated_size, index);
	index++;
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, CODE_SIZE, 1, dump);
}

/* The loop is line 12 of loop.js, and the rest is in main.js. */
static void add_lines(int shift)
{
	static const struct {
		int offset, number;
		char path[8];
	} lines[] = { { 0, 1, "main.js" }, { 4, 12, "loop.js" }, { 9, 2, "main.js" } };

	begin_record(2, 16 + 3 * 24);
	PUT(uint64_t, (uintptr_t)place, 3);
	for (int i = 0; i < 3; i++) {
		PUT(uint64_t, (uintptr_t)place + lines[i].offset + shift);
		PUT(uint32_t, lines[i].number, 0);
		fwrite(lines[i].path, sizeof(lines[i].path), 1, dump);
	}
}

static void add_cfi(void)
{
	/* The CFA is 8 bytes above the stack pointer, and then 48 from offset 4 to offset 13. */
	static const char cie[20] = "\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1";
	static const char rows[8] = "\0\x44\x0e\x30\x49\x0e\x08";
	enum { TABLE_SIZE = 52, HEADER_SIZE = 20, CODE_ROOM = 16 };

	begin_record(4, 24 + TABLE_SIZE + HEADER_SIZE);
	PUT(uint64_t, TABLE_SIZE + HEADER_SIZE, HEADER_SIZE, TABLE_SIZE + HEADER_SIZE);
	PUT(uint32_t, sizeof(cie));
	fwrite(cie, sizeof(cie), 1, dump);
	PUT(int32_t, 20, 28, -(CODE_ROOM + 32), CODE_SIZE);
	fwrite(rows, sizeof(rows), 1, dump);
	PUT(int32_t, 0, 0x3b031b01, -(TABLE_SIZE + 4), 1, -(CODE_ROOM + TABLE_SIZE), -28);
}

static void take_step(const char *step, const char *value)
{
	if (!strcmp(step, "memfd"))
		move_to_memfd();
	else if (!strcmp(step, "run"))
		run(value);
	else if (!strcmp(step, "map"))
		name_in_map(value, "a");
	else if (!strcmp(step, "snapshot"))
		name_in_map(value, "w");
	else if (!strcmp(step, "load"))
		name_in_dump(value, CODE_SIZE, false);
	else if (!strcmp(step, "undersized"))
		name_in_dump(value, CODE_SIZE, true);
	else if (!strcmp(step, "overlong"))
		name_in_dump(value, 1 << 16, false);
	else if (!strcmp(step, "garbage"))
		fprintf(dump, "%99s", "garbage");
	else if (!strcmp(step, "lines"))
		add_lines((int)strtol(value, NULL, 10));
	else if (!strcmp(step, "cfi"))
		add_cfi();
	else if (!strcmp(step, "flush"))
		fflush(dump);
	else if (!strcmp(step, "idle"))
		usleep(150000);
	else if (!strcmp(step, "exit"))
		exit(0);
	else
		abort();
}

int main(int argc, char **argv)
{
	place = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	memcpy(place, code, CODE_SIZE);
	for (int i = 1; i < argc; i++) {
		const char *step = strsep(&argv[i], "=");

		if (strcmp(step, "fork") != 0)
			take_step(step, argv[i]);
		else if (fork() && wait(NULL) > 0)
			while (strcmp(argv[++i], "exit") != 0)
				;
	}
	return 0;
}
