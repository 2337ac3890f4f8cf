/*
 * gap BEFORE AFTER: a thread makes many calls of readv, each of which returns its third argument.
 * During the first call, the command BEFORE goes to the recorder on descriptor 5, and during the
 * last but one, the command AFTER. The recorder answers on descriptor 6.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CALLS = 500 };

static int channel[2];
static atomic_int reader;
static char bytes[CALLS];

static void *read_all(void *unused)
{
	struct iovec parts[CALLS];

	for (int i = 0; i < CALLS; i++)
		parts[i] = (struct iovec){ .iov_base = &bytes[i], .iov_len = 1 };
	reader = (int)syscall(SYS_gettid);
	for (int count = 1; count <= CALLS; count++)
		if (readv(channel[0], parts, count) != count)
			abort();
	return unused;
}

static void wait_for_call(unsigned count)
{
	char path[64];
	unsigned third = 0;

	for (int number = -1; number != SYS_readv || third != count; usleep(1000)) {
		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", reader);
		FILE *file = fopen(path, "r");

		/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers. */
		if (!file || fscanf(file, "%d %*x %*x %x", &number, &third) != 2)
			number = -1;
		if (file)
			fclose(file);
	}
}

static void say(const char *command)
{
	char answer[5];

	if (dprintf(5, "%s\n", command) < 0 || read(6, answer, sizeof(answer)) <= 0)
		abort();
}

int main(int argc, char **argv)
{
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (argc != 3 || sched_setaffinity(0, sizeof(one), &one) || pipe(channel) ||
	    pthread_create(&thread, NULL, read_all, NULL))
		return 2;
	for (unsigned count = 1; count <= CALLS; count++) {
		if (count == 1 || count == CALLS - 1) {
			wait_for_call(count);
			say(argv[count == 1 ? 1 : 2]);
		}
		if (write(channel[1], bytes, count) != count)
			abort();
	}
	return pthread_join(thread, NULL);
}
