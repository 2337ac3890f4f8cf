/* restless WHAT: does, once the file "go" exists, something that is easy for a recorder to miss. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void wait_for(const char *file)
{
	while (access(file, F_OK))
		usleep(1000);
}

__attribute__((noinline)) static void call(int count)
{
	while (count--)
		syscall(SYS_getppid);
}

static void *become_another(void *unused)
{
	wait_for("go");
	execl("/proc/self/exe", "restless", "call", NULL);
	return NULL;
}

static void *end_soon(void *unused)
{
	sched_yield();
	return NULL;
}

/* Copies code to new memory, and names it at the start of a map that it writes anew. */
static void *generate(const char *name, const char *bytes, size_t size)
{
	static char earlier[100];
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64], line[100];

	memcpy(code, bytes, size);
	usleep(150000);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	snprintf(line, sizeof(line), "%p %zx %s\n", code, size, name);
	FILE *map = fopen(path, "w");

	fprintf(map, "%s%s", line, earlier);
	fclose(map);
	memcpy(earlier, line, sizeof(line));
	return code;
}

typedef void function(long count, long, long, void (*next)(long count));

#define RUN(name, bytes)                                                                           \
	((function *)generate(name, bytes, sizeof(bytes) - 1))(100000000, 0, 0, spin)
#define COUNT_DOWN "\x48\xff\xcf\x75\xfb\xc3"

static void spin(long count)
{
	for (volatile long i = 0; i < count; i++)
		;
}

int main(int argc, char **argv)
{
	const char *what = argv[1];
	pthread_t thread;

	if (!strcmp(what, "call")) {
		pin(0);
		call(100);
	} else if (!strcmp(what, "exec-elsewhere")) {
		pin(1);
		become_another(NULL);
	} else if (!strcmp(what, "exec-in-thread")) {
		pin(0);
		pthread_create(&thread, NULL, become_another, NULL);
		for (;; usleep(1000))
			call(1);
	} else if (!strcmp(what, "churn")) {
		while (!pthread_create(&thread, NULL, end_soon, NULL))
			pthread_join(thread, NULL);
	} else if (!strcmp(what, "map-much")) {
		for (int i = 0, fd = open(argv[0], O_RDONLY); i < 20000; i++)
			(void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
		creat("mapped", 0600);
		pause();
	} else if (!strcmp(what, "late-call")) {
		wait_for("go");
		call(100);
	} else if (!strcmp(what, "generate")) {
		pin(0);
		RUN("first_generated", COUNT_DOWN);
		usleep(150000);
		RUN("second_generated", COUNT_DOWN);
	} else if (!strcmp(what, "recreate-map")) {
		char path[64];

		RUN("first_generated", COUNT_DOWN);
		usleep(150000);
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
		unlink(path);
		RUN("second_generated", COUNT_DOWN);
	} else if (!strcmp(what, "stub")) { /* which calls its fourth argument */
		RUN("py::stub", "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3");
	} else if (!strcmp(what, "no-frames")) { /* with 0 as its frame pointer */
		RUN("frameless", "\x55\x31\xed\x48\xff\xcf\x75\xfb\x5d\xc3");
	}
	return 0;
}
