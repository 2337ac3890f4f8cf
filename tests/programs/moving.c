/*
 * moving SEED STEPS ACTIONS: does, in a random order, everything that gives an address a new
 * meaning. ACTIONS has a letter for each kind of step in take_step(); a repeated one is likelier.
 *
 * Before it runs a function in_*, it gives its thread that name, and adds the time and the name to
 * the file "log". The log stays true when the record of the new name is lost. Only one process runs
 * at a time.
 *
 * Build it with -DNAME=in_a as ./a and -DNAME=in_b as ./b, and with -DLIBRARY -DNAME=in_libN as
 * ./libN.so for N from 0 to 2.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void NAME(long count)
{
	for (volatile long i = 0; i < count; i++)
		;
}

#ifndef LIBRARY

#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE(name)

enum { SLOTS = 2, SLOT_SIZE = 128, RUN_TIME = 30 * 1000 * 1000 };

typedef void function(long count);

static unsigned seed;
static const char *actions;
static char *slots;
static char slot_names[SLOTS][16];

static int random_below(int limit)
{
	return rand_r(&seed) % limit;
}

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static FILE *append_to(const char *path)
{
	return fopen(path, "a") ?: (abort(), NULL);
}

static void announce(const char *name)
{
	FILE *log = append_to("log");

	prctl(PR_SET_NAME, name);
	fprintf(log, "%ld %s\n", now(CLOCK_MONOTONIC), name);
	fclose(log);
}

static void signal_recorder(int number)
{
	if (strchr(actions, 's'))
		kill((pid_t)strtol(getenv("RECORDER") ?: "", NULL, 10), number);
}

static void run(void *code, const char *name)
{
	announce(name);
	signal_recorder(SIGCONT);
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + RUN_TIME;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		((function *)code)(100000);
	announce("between");
}

/* The libraries have the same size, so each one gets the addresses of the one before. */
static void run_library(bool overwrites)
{
	char path[32], name[16];
	int number = random_below(3);

	sprintf(path, "./lib%d.so", number);
	sprintf(name, "in_lib%d", number);
	if (overwrites) {
		int from = open(path, O_RDONLY), to = open("reused.so", O_WRONLY | O_CREAT, 0700);

		sendfile(to, from, NULL, 1 << 20);
		close(from);
		close(to);
	}
	void *library = dlopen(overwrites ? "./reused.so" : path, RTLD_NOW);

	run(dlsym(library, name), name);
	dlclose(library);
}

static void compile(int slot)
{
	char path[32], *code = slots + slot * SLOT_SIZE;

	memcpy(code, NAME, SLOT_SIZE);
	__builtin___clear_cache(code, code + SLOT_SIZE);
	sprintf(slot_names[slot], "in_jit%d", random_below(1000000));
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = append_to(path), *to_remove = append_to("maps");

	fprintf(map, "%p %x %s\n", code, SLOT_SIZE, slot_names[slot]);
	fprintf(to_remove, "%s\n", path);
	fclose(map);
	fclose(to_remove);
}

static void run_generated(bool recompiles)
{
	int slot = random_below(SLOTS);

	if (!slots)
		slots = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (recompiles || !*slot_names[slot])
		compile(slot);
	run(slots + slot * SLOT_SIZE, slot_names[slot]);
}

static void change_cpu(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(random_below(2), &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* Each name is a new entry in the catalog, and each record takes room in the ring. */
static void rename_often(int count)
{
	char name[16];

	while (count--) {
		sprintf(name, "%x", rand_r(&seed));
		prctl(PR_SET_NAME, name);
	}
}

/* Fills a small ring while the recorder is stopped, so that records are lost until the next run. */
static void stall_recorder(void)
{
	signal_recorder(SIGSTOP);
	rename_often(1000);
}

static void become_another(int steps)
{
	char seed_text[16], steps_text[16];

	sprintf(seed_text, "%u", seed);
	sprintf(steps_text, "%d", steps);
	execl(random_below(2) ? "./a" : "./b", "moving", seed_text, steps_text, actions, NULL);
	abort();
}

static void take_steps(int steps);

static void run_child(void)
{
	if (!fork()) {
		take_steps(3);
		_exit(0);
	}
	wait(NULL);
	random_below(2); /* or the parent would repeat the child's steps */
}

static void take_step(char action, int steps_left)
{
	switch (action) {
	case 'm':
		return run(NAME, TEXT_OF(NAME));
	case 'd':
	case 'o':
		return run_library(action == 'o');
	case 'j':
	case 'r':
		return run_generated(action == 'j');
	case 'f':
		return run_child();
	case 'e':
		return become_another(steps_left);
	case 'c':
		return change_cpu();
	case 'n':
		return rename_often(40000);
	case 's':
		return stall_recorder();
	}
}

static void take_steps(int steps)
{
	while (steps--)
		take_step(actions[random_below((int)strlen(actions))], steps);
}

int main(int argc, char **argv)
{
	char parent[16];

	sprintf(parent, "%d", getppid());
	setenv("RECORDER", parent, false);
	seed = strtoul(argv[1], NULL, 10);
	actions = argv[3];
	take_steps((int)strtol(argv[2], NULL, 10));
	signal_recorder(SIGCONT);
	return 0;
}

#endif
