/*
 * Waits in known ways, and prints what it measured itself: a line of a name and a number each.
 * Times are in nanoseconds.
 *
 *	waits known		sleeps of several lengths, a read and a spin
 *	waits ping-pong MS	two processes that pass a byte back and forth
 *	waits compete MS	two processes that spin on one CPU
 *	waits flooded		"known" and a crowd of brief threads, while two threads ping-pong
 *	waits disrupted		stops its parent, and a child executes true, during such a flood
 *	waits bursts		a long wait, a spin and a short wait in turns, during such a flood
 *	waits unseen		a thread and a leaderless child are born while the ring is full
 *	waits held		threads run, wait and move to another CPU while the ring is full
 *	waits exec		a second thread executes "waits known"
 *	waits idle		two threads and a child that sleep for ever; prints "ready"
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000
/* The empty statement after the last call keeps the function on the stack. */
#define NO_TAIL_CALL() __asm__ volatile("")

static int64_t now_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t now(void)
{
	return now_on(CLOCK_MONOTONIC);
}

/* Unlike most calls, this one fails if the thread is so much as stopped and continued. */
__attribute__((noinline)) void wait_for(int milliseconds)
{
	static _Thread_local int epoll;
	struct epoll_event event;

	epoll = epoll ?: epoll_create1(0);
	if (epoll_wait(epoll, &event, 1, milliseconds))
		abort();
}

__attribute__((noinline)) void short_waits(void)
{
	for (int i = 0; i < 50; i++)
		wait_for(4);
	NO_TAIL_CALL();
}

/* Its frame holds the return addresses of earlier calls, which are not its callers. */
__attribute__((noinline)) void long_wait(void)
{
	char untouched[2000];

	__asm__ volatile("" : : "r"(untouched) : "memory");
	wait_for(900);
	NO_TAIL_CALL();
}

__attribute__((noinline)) void spin(int milliseconds)
{
	for (int64_t end = now() + (int64_t)milliseconds * MS; now() < end;)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static void known(void)
{
	int64_t start = now();

	short_waits();
	int64_t middle = now();

	printf("short_waits %ld\n", middle - start);
	middle = now();
	long_wait();
	int64_t end = now();

	spin(200);
	printf("long_wait %ld\nspin %ld\n", end - middle, now() - end);
}

static void ping_pong(int milliseconds)
{
	int there[2], back[2];
	char byte = 0;
	long trips = 0;

	if (pipe(there) || pipe(back))
		abort();
	int64_t start = now();

	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(0);
	}
	while (now() - start < (int64_t)milliseconds * MS && write(there[1], &byte, 1) == 1 &&
	       read(back[0], &byte, 1) == 1)
		trips++;
	close(there[1]);
	wait(NULL);
	printf("both %ld\ntrips %ld\n", 2 * (now() - start), trips);
}

/* Even a spin can block, as when the kernel moves one of its pages. */
static void spin_and_count_blocks(int milliseconds)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	spin(milliseconds);
	getrusage(RUSAGE_THREAD, &after);
	printf("blocks %ld\n", after.ru_nvcsw - before.ru_nvcsw);
}

/* Returns the other CPUs that the thread was allowed. */
static cpu_set_t stay_on_this_cpu(void)
{
	cpu_set_t one, others;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_getaffinity(0, sizeof(others), &others);
	sched_setaffinity(0, sizeof(one), &one);
	CPU_XOR(&others, &others, &one);
	return others;
}

static void compete(int milliseconds)
{
	stay_on_this_cpu();
	if (!fork()) {
		prctl(PR_SET_NAME, "rival");
		spin_and_count_blocks(milliseconds);
		exit(0);
	}
	int64_t start = now(), ran = now_on(CLOCK_THREAD_CPUTIME_ID);

	spin_and_count_blocks(milliseconds);
	printf("preempted %ld\n", now() - start - (now_on(CLOCK_THREAD_CPUTIME_ID) - ran));
	wait(NULL);
}

/* Takes the two ends that it reads and writes. */
static void *bounce(void *ends)
{
	const int *fds = ends;

	prctl(PR_SET_NAME, "bounce");
	for (char byte; read(fds[0], &byte, 1) == 1 && write(fds[1], &byte, 1) == 1;)
		;
	abort();
}

__attribute__((noinline)) void *brief_thread(void *length)
{
	int64_t start = now();

	prctl(PR_SET_NAME, "brief");
	wait_for(30);
	*(int64_t *)length = now() - start;
	return NULL;
}

static void crowd(void)
{
	enum { COUNT = 100 };
	pthread_t threads[COUNT];
	int64_t lengths[COUNT];

	for (int i = 0; i < COUNT; i++) {
		pthread_create(&threads[i], NULL, brief_thread, &lengths[i]);
		wait_for(2);
	}
	for (int i = 0; i < COUNT; i++) {
		pthread_join(threads[i], NULL);
		printf("brief %ld\n", lengths[i]);
	}
}

/* Starts two threads that ping-pong on one CPU. */
static void flood(pthread_t threads[2])
{
	static int ends[2][2];
	int there[2], back[2];
	pthread_attr_t attributes;
	cpu_set_t one;

	if (pipe(there) || pipe(back) || write(there[1], "", 1) != 1)
		abort();
	memcpy(ends, (int[2][2]){ { there[0], back[1] }, { back[0], there[1] } }, sizeof(ends));
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], &attributes, bounce, ends[i]);
}

static void flooded(void)
{
	pthread_t threads[2];

	flood(threads);
	wait_for(1000);
	printf("start %ld\n", now());
	/* Polls sample the short waits, and among those of known() alone each would weigh 15%. */
	int64_t start = now();

	for (int i = 0; i < 3; i++)
		short_waits();
	printf("short_waits %ld\n", now() - start);
	known();
	printf("end %ld\n", now());
	crowd();
	for (int i = 0; i < 2; i++) {
		clockid_t clock;

		pthread_getcpuclockid(threads[i], &clock);
		printf("bounce %ld\n", now_on(clock));
	}
}

__attribute__((noinline)) void before_stop(void)
{
	int64_t start = now();

	wait_for(1200);
	printf("before_stop %ld\n", now() - start);
}

static void *end_during_stop(void *unused)
{
	before_stop();
	wait_for(400);
	return unused;
}

static void disrupted(void)
{
	pthread_t threads[3];

	if (!fork()) {
		wait_for(2000);
		execlp("true", "true", NULL);
		abort();
	}
	flood(threads);
	pthread_create(&threads[2], NULL, end_during_stop, NULL);
	before_stop();
	kill(getppid(), SIGSTOP);
	wait_for(500);
	pthread_join(threads[2], NULL);
	kill(getppid(), SIGCONT);
	wait(NULL);
}

__attribute__((noinline)) void after_burst(void)
{
	int64_t start = now();

	wait_for(20);
	printf("after_burst %ld\n", now() - start);
}

static void bursts(void)
{
	pthread_t threads[2];

	flood(threads);
	wait_for(700);
	for (int i = 0; i < 50; i++) {
		wait_for(100);
		spin(20);
		after_burst();
	}
}

static void *sleep_unseen(void *name)
{
	int64_t start = now();

	wait_for(1500);
	printf("%s %ld\n", (const char *)name, now() - start);
	printf("%s_tid %d\n", (const char *)name, gettid());
	return NULL;
}

static void unseen(void)
{
	pthread_t threads[3];

	stay_on_this_cpu();
	kill(getppid(), SIGSTOP);
	flood(threads);
	wait_for(300);
	if (!fork()) {
		pthread_create(&threads[2], NULL, sleep_unseen, "child");
		pthread_exit(NULL);
	}
	pthread_create(&threads[2], NULL, sleep_unseen, "thread");
	wait_for(200);
	kill(getppid(), SIGCONT);
	pthread_join(threads[2], NULL);
	wait(NULL);
}

static void *live_while_held(void *other_cpus)
{
	int64_t start = now();

	prctl(PR_SET_NAME, "newborn");
	spin(200);
	wait_for(300);
	sched_setaffinity(0, sizeof(cpu_set_t), other_cpus);
	int64_t middle = now();

	long_wait();
	printf("long_wait %ld\nnewborn %ld\n", now() - middle, now() - start);
	printf("ran %ld\n", now_on(CLOCK_THREAD_CPUTIME_ID));
	return NULL;
}

static void held(void)
{
	cpu_set_t others = stay_on_this_cpu();
	pthread_t thread;

	wait_for(300);
	kill(getppid(), SIGSTOP);
	spin(200);
	pthread_create(&thread, NULL, live_while_held, &others);
	wait_for(600);
	kill(getppid(), SIGCONT);
	pthread_join(thread, NULL);
	printf("ran %ld\n", now_on(CLOCK_THREAD_CPUTIME_ID));
}

__attribute__((noinline)) void *idle_thread(void *unused)
{
	wait_for(-1);
	return unused;
}

__attribute__((noinline)) void idle_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	wait_for(-1);
	NO_TAIL_CALL();
}

__attribute__((noinline)) void idle_main(void)
{
	pthread_t thread;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (!fork())
		idle_child();
	pthread_create(&thread, NULL, idle_thread, NULL);
	puts("ready");
	fflush(stdout);
	wait_for(-1);
	NO_TAIL_CALL();
}

static void *exec_known(void *program)
{
	execl(program, program, "known", NULL);
	abort();
}

static void exec_in_thread(char *program)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_known, program);
	wait_for(-1);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "known"))
		known();
	else if (argc == 2 && !strcmp(argv[1], "flooded"))
		flooded();
	else if (argc == 2 && !strcmp(argv[1], "disrupted"))
		disrupted();
	else if (argc == 2 && !strcmp(argv[1], "bursts"))
		bursts();
	else if (argc == 2 && !strcmp(argv[1], "unseen"))
		unseen();
	else if (argc == 2 && !strcmp(argv[1], "held"))
		held();
	else if (argc == 2 && !strcmp(argv[1], "exec"))
		exec_in_thread(argv[0]);
	else if (argc == 2 && !strcmp(argv[1], "idle"))
		idle_main();
	else if (argc == 3 && !strcmp(argv[1], "ping-pong"))
		ping_pong((int)strtol(argv[2], NULL, 10));
	else if (argc == 3 && !strcmp(argv[1], "compete"))
		compete((int)strtol(argv[2], NULL, 10));
	else
		return 2;
	return 0;
}
