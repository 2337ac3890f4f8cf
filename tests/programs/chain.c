/*
 * Spins at the end of a known call chain: main, outer, middle (with inlined_step in it), leaf.
 * An argument adds something that is hard to unwind through.
 */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noinline, used))

#ifndef SPIN_MS /* the CPU time that main() takes */
#define SPIN_MS 100
#endif

static volatile unsigned long sink;
static const char *volatile mode = "";

#ifdef ALIGNED_ZEROS /* which get a segment of their own, with an offset of 0 */
char pool[1 << 20] __attribute__((aligned(8192)));
#endif

#ifdef DEAD_CODE /* whose tables the linker moves to 0, where they cover the live code */
void dead(void)
{
	__asm__(".skip 30000, 0x90");
}
#endif

FRAME static void leaf(void)
{
	struct timespec now;
	volatile char room[16]; /* so that it has a frame of its own */

	for (int i = 0; i < 20000; i++) {
		room[0] = (char)i;
		if (*mode == 'v') /* vdso */
			clock_gettime(CLOCK_MONOTONIC, &now);
		if (*mode == 'p') /* plt */
			sink += strlen(mode);
		sink += room[0];
	}
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
	leaf();
	sink++;
}

FRAME static void middle(int size)
{
	volatile char aligned[64] __attribute__((aligned(128))) = {};
	volatile char variable[size];

	for (int i = 0; i < size; i += 4096)
		aligned[0] = variable[i] = 1;
	inlined_step();
	sink += aligned[0] + variable[0];
}

FRAME static void handler(int number)
{
	middle(number);
	sink++;
}

FRAME static void outer(void)
{
	if (*mode == 's') /* signal */
		raise(SIGUSR1);
	else
		middle(*mode == 'd' ? 40000 : 16 + (int)(sink % 200)); /* deep */
	sink++;
}

int main(int argc, char **argv)
{
	volatile char secret[32] = {};
	const char *token = getenv("TOKEN");

	for (int i = 0; token && token[i] && i < 32; i++)
		secret[i] = token[i];
	sink += secret[0];
	mode = argc > 1 ? argv[1] : "";
	signal(SIGUSR1, handler);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 1000 * SPIN_MS; clock() < end;)
		outer();
	return 0;
}
