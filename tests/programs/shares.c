/* Spends three quarters of its time under three_parts(), and one quarter under one_part(). */
#ifndef EXTRA
#define EXTRA 0 /* more parts for one_part(), as a regression */
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long state)
{
	state = state * state % 1000003 * state % 999983 + 7;
	return state;
}

#define FRAME __attribute__((noipa)) /* NOLINT: only gcc builds this, and clang lacks it */

/* A function that calls none has no frame, and frame pointers then miss its caller. */
FRAME static void keep(unsigned long state)
{
	sink = state;
}

FRAME static void work(int parts)
{
	unsigned long state = sink;

	for (int i = 0; i < parts * 100000; i++)
		state = mix(state);
	keep(state);
	sink++;
}

FRAME static void three_parts(void)
{
	work(3);
	sink++;
}

FRAME static void one_part(void)
{
	work(1 + EXTRA);
	sink++;
}

int main(void)
{
	for (int turn = 0; turn < 60; turn++) {
		three_parts();
		one_part();
	}
	return 0;
}
