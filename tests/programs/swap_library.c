/*
 * swap_library old|new: once the file "go" exists, the first thread runs lib0.so, another thread
 * puts lib1.so in its place, and the first runs that. The other thread starts before "go" or after
 * it. The first thread is named after the function that it runs. After the swap it creates the file
 * "swapped", and waits for any file that is named by a second argument.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *library;
static sem_t may_swap;

static void run(const char *name)
{
	void (*function)(long) = dlsym(library, name);

	prctl(PR_SET_NAME, name);
	function(20000000);
	prctl(PR_SET_NAME, "between");
}

static void *swap(void *unused)
{
	sem_wait(&may_swap);
	dlclose(library);
	library = dlopen("./lib1.so", RTLD_NOW);
	return NULL;
}

int main(int argc, char **argv)
{
	int is_old = argv[1][0] == 'o';
	pthread_t thread;

	sem_init(&may_swap, 0, 0);
	library = dlopen("./lib0.so", RTLD_NOW);
	if (is_old)
		pthread_create(&thread, NULL, swap, NULL);
	fclose(fopen("ready", "w"));
	while (access("go", F_OK))
		usleep(1000);
	if (!is_old)
		pthread_create(&thread, NULL, swap, NULL);
	run("in_lib0");
	sem_post(&may_swap);
	pthread_join(thread, NULL);
	fclose(fopen("swapped", "w"));
	while (argc > 2 && access(argv[2], F_OK))
		usleep(1000);
	run("in_lib1");
}
