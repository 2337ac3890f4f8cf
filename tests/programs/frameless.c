/*
 * To be built with frame pointers. It spends its time where no frame is set up: in prologues and
 * epilogues, in a leaf, in memset and in the wrapper of a system call. With an argument it only
 * calls a recursive function, once.
 */

#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa)) /* NOLINT: only gcc builds this, and clang lacks it */

static volatile unsigned long sink;
static volatile size_t size = 4096;
static char area[4096];

FRAME static void leaf(void)
{
	for (int i = 0; i < 8; i++)
		sink++;
}

FRAME static void inner(void)
{
	leaf();
	sink++;
}

FRAME static void outer(void)
{
	inner();
	sink++;
}

FRAME static void fill(void)
{
	memset(area, 1, size);
	sink += area[0];
}

FRAME static void ask(void)
{
	sink += getppid();
}

FRAME static void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	sink++;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		recurse(4);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; argc == 1 && clock() < end;) {
		for (int i = 0; i < 10000; i++)
			outer();
		for (int i = 0; i < 500; i++) {
			fill();
			ask();
		}
	}
	return 0;
}
