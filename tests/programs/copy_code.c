/*
 * Replaces the pages of its own function by anonymous memory, says "ready", and runs what is there
 * until its standard input ends. That is a copy of the function or, given an argument, of another.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 64 * 1024 };

#define SPINNER(name, count)                                                                       \
	__attribute__((noipa, aligned(PAGE), section(".text.sorted." #count))) static void name(   \
		void)                                                                              \
	{                                                                                          \
		for (volatile int i = 0; i < (count); i++)                                         \
			;                                                                          \
	}

SPINNER(original, 1000001)
SPINNER(other, 1000002)
SPINNER(last, 1000003)

int main(int argc, char **argv)
{
	static char saved[PAGE];

	last();
	memcpy(saved, argc > 1 ? other : original, PAGE);
	char *code = mmap(original, PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	memcpy(code, saved, PAGE);
	__builtin___clear_cache(code, code + PAGE);
	if (mprotect(code, PAGE, PROT_READ | PROT_EXEC))
		return 1;
	puts("ready");
	fflush(stdout);
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0))
		original();
	return 0;
}
