/* Calls add(i, -2) and passes a marker for i from 0 to 9: in itself, a thread and a child. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the name is the header's */
#include <pthread.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
static volatile long sink, minus_two = -2;

__attribute__((noinline)) long add(long a, long b)
{
	sink++;
	return a + b;
}

static void *work(void *unused)
{
	for (int i = 0; i < 10; i++) {
		sink = add(i, minus_two);
		if (shop_sale_semaphore)
			DTRACE_PROBE3(shop, sale, -i, sink, 7);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;
	int status = 0;

	work(NULL);
	if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
		return 1;
	pid_t child = fork();

	if (!child)
		_exit(!!work(NULL));
	return child < 0 || wait(&status) < 0 || status;
}
