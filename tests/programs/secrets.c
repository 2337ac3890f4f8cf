/* Spins with $TOKEN on its stack, and then on a coroutine's stack, with $TOKEN beside it. */

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

enum { STACK_SIZE = 32768, TOKEN_SIZE = 64 };

static void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
		;
}

int main(void)
{
	static ucontext_t back, there;
	static char memory[STACK_SIZE + TOKEN_SIZE];
	char token[TOKEN_SIZE] = {};

	strncpy(token, getenv("TOKEN") ?: "", TOKEN_SIZE - 1);
	spin();
	memcpy(memory + STACK_SIZE, token, TOKEN_SIZE);
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = STACK_SIZE };
	there.uc_link = &back;
	makecontext(&there, spin, 0);
	return swapcontext(&back, &there);
}
