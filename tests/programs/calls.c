/* Calls whose truth is known. In each, the result shows which entry it belongs to. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) /* NOLINT: only gcc builds this, and clang lacks it */

static int ends[2];
static jmp_buf escape;

/* A recursion that returns its argument, but in which level 2 jumps back to level 5. */
FUNCTION long descend(long level, int jumps)
{
	if (jumps && level == 5 && setjmp(escape))
		return level;
	if (jumps && level == 2)
		longjmp(escape, 1);
	if (level)
		descend(level - 1, jumps);
	return level;
}

FUNCTION int nap(int microseconds)
{
	return usleep(microseconds) + microseconds;
}

static void *recurse(void *depth)
{
	return (void *)descend((long)depth, 0);
}

static void move_to(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* Bursts that overflow a ring, with changes of CPU between and during them. */
static void *seek(void *first)
{
	int file = memfd_create("seek", 0);

	for (long i = (long)first; i < (long)first + 20000; i++) {
		if (i % 500 == 0)
			move_to(i / 500 % 2);
		lseek(file, i, SEEK_SET);
	}
	return NULL;
}

static void in_threads(void *(*function)(void *), long step)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, function, (void *)(step * (i + 1)));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void *run_true(void *unused)
{
	execl("/bin/true", "true", NULL);
	abort();
}

static void *block(void *unused)
{
	char byte;

	return (void *)read(ends[0], &byte, 1);
}

static void unblock(int signal)
{
	if (write(ends[1], "x", 1) != 1)
		abort();
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	pthread_t thread;

	if (pipe(ends))
		return 1;
	if (!strcmp(mode, "recurse")) {
		in_threads(recurse, (int)strtol(argv[2], NULL, 10));
	} else if (!strcmp(mode, "jump")) {
		descend(7, 1);
		descend(7, 0);
	} else if (!strcmp(mode, "nap")) {
		for (int i = 0; i < 3; i++)
			nap(20000);
	} else if (!strcmp(mode, "seek")) {
		in_threads(seek, 1000000);
	} else if (!strcmp(mode, "exec")) {
		pthread_create(&thread, NULL, run_true, NULL);
		pause();
	} else if (!strcmp(mode, "restart")) {
		sigaction(SIGALRM,
			  &(struct sigaction){ .sa_handler = unblock, .sa_flags = SA_RESTART },
			  NULL);
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 300000 }, NULL);
		block(NULL);
	} else if (!strcmp(mode, "block")) {
		pthread_create(&thread, NULL, block, NULL);
		usleep(50000);
		(void)access("/after/the/block", F_OK);
		pause();
	}
}
