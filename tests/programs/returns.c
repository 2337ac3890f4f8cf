/* Functions that are left in each way that a compiler has. main() calls each with 0 to 9. */
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif

static volatile int sink;
static jmp_buf escape;
static ucontext_t caller, coroutine;

FUNCTION void empty(int n)
{
	__asm__ volatile("");
}

FUNCTION int callee(int n)
{
	sink++;
	return -n;
}

FUNCTION int tail(int n)
{
	return n & 1 ? callee(n + 100) : n;
}

FUNCTION int naps(int n)
{
	return usleep(2000);
}

FUNCTION int cases(int n)
{
	switch (n) {
	case 0:
		return sink += 0, 10;
	case 1:
		return sink *= 3, 11;
	case 2:
		return sink ^= 5, 12;
	case 3:
		return sink -= 7, 13;
	case 4:
		return sink |= 9, 14;
	case 5:
		return sink &= 11, 15;
	case 6:
		return sink >>= 1, 16;
	default:
		return -1;
	}
}

FUNCTION __attribute__((cold)) void rare(void)
{
	sink++;
}

FUNCTION int split(int n)
{
	if (n == 3) {
		rare();
		return sink * 0 - 3;
	}
	return n;
}

FUNCTION int deep(int n) /* NOLINT: the recursion is what is tested */
{
	int below = n ? deep(n - 1) + 1 : 0;

	sink = below;
	return below;
}

FUNCTION int jumps(int n)
{
	if (n & 1)
		longjmp(escape, 1);
	return n;
}

FUNCTION int yields(int n)
{
	swapcontext(n < 0 ? &coroutine : &caller, n < 0 ? &caller : &coroutine);
	sink++;
	return n;
}

static void run_coroutine(void)
{
	for (;;)
		sink = yields(-1);
}

int (*volatile pointer)(int) = callee;

FUNCTION int indirect(int n)
{
	return pointer(n);
}

int main(void)
{
	static char stack[65536];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&coroutine, run_coroutine, 0);
	for (volatile int i = 0; i < 10; i++) {
		empty(i);
		sink = callee(i) + tail(i) + naps(i) + cases(i) + split(i) + yields(i) +
		       indirect(i);
		if (!setjmp(escape))
			sink = jumps(i);
	}
	return deep(999) != 999;
}
