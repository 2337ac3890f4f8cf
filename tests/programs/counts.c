/* counts WHAT N: does something exactly N times. `counts name TEXT` spins under that name. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))

volatile long watched = 1;
char pages[64 * 4096];
static pthread_barrier_t gate;

FRAME static void touch_pages(long count)
{
	volatile char *memory = mmap(NULL, count * 4096, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, count * 4096, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		memory[i * 4096] = 1;
	((volatile char *)pages)[40 * 4096L] = 1;
}

FRAME static void spin(clock_t length)
{
	while (clock() < length)
		for (int i = 0; i < 10000; i++)
			watched++;
}

static void *call_once(void *unused)
{
	pthread_barrier_wait(&gate);
	syscall(SYS_getppid);
	return NULL;
}

/* Half of the threads start at once, and the others while a recorder attaches. */
static void run_threads(long count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));

	pthread_barrier_init(&gate, NULL, count + 1);
	for (long i = 0; i < count; i++) {
		if (i == count / 2)
			fclose(fopen("half", "w"));
		if (i > count / 2)
			usleep(500);
		pthread_create(&threads[i], NULL, call_once, NULL);
	}
	while (access("go", F_OK))
		usleep(10000);
	pthread_barrier_wait(&gate);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

int main(int argc, char **argv)
{
	const char *what = argv[1];
	long count = strtol(argv[2], NULL, 10);

	if (!strcmp(what, "faults"))
		touch_pages(count);
	if (!strcmp(what, "threads"))
		run_threads(count);
	if (!strcmp(what, "name") && !prctl(PR_SET_NAME, argv[2]))
		spin(CLOCKS_PER_SEC / 20);
	if (!strcmp(what, "seconds"))
		spin(count * CLOCKS_PER_SEC);
	if (!strcmp(what, "forked-calls") && fork())
		wait(NULL);
	for (long i = 0; i < count; i++) {
		if (strstr(what, "calls"))
			syscall(SYS_getppid);
		if (!strcmp(what, "closes"))
			close((int)(1000 + i));
		if (!strcmp(what, "writes"))
			watched = i;
	}
	return 0;
}
