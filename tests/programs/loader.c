/*
 * loader LIBRARY...: loads each, runs its `entry` and unloads it. With -DNAME, it is such a
 * library.
 */
#include <dlfcn.h>
#include <stddef.h>

#ifdef NAME
__attribute__((noinline)) static void NAME(void)
{
	for (volatile int i = 0; i < 20000000; i++)
		;
}

int entry(void)
{
	NAME();
	return 0;
}
#else
int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		if (!library || ((int (*)(void))dlsym(library, "entry"))() || dlclose(library))
			return 1;
	}
	return 0;
}
#endif
