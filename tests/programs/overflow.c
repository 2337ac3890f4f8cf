/*
 * overflow LIBRARY: loads the library, and runs its function while and after it stops its
 * parent, the recorder, so that a small ring overflows. With -DLIBRARY this file is that library.
 */
#include <dlfcn.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY
void in_library(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		for (volatile int i = 0; i < 200000; i++)
			;
}
#else
int main(int argc, char **argv)
{
	void (*in_library)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "in_library");

	kill(getppid(), SIGSTOP);
	in_library();
	kill(getppid(), SIGCONT);
	for (int i = 0; i < 2; i++) {
		usleep(100000);
		in_library();
	}
	usleep(100000);
}
#endif
