/*
 * Runs spin() on a stack that is not the thread's own.
 *
 *	signal		in a handler, on the stack of sigaltstack(2)
 *	context		in a coroutine of makecontext(3)
 *	own		in a coroutine that is made by hand, for x86-64
 *
 * With "plain" it runs in a handler on the thread's stack.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

static void *stack[1 << 14] __attribute__((aligned(16)));

static void spin(int signal)
{
	for (volatile int i = 0; i < 40000000; i++)
		;
}

static void finish(void)
{
	_exit(0);
}

int main(int argc, char **argv)
{
	stack_t place = { .ss_sp = stack, .ss_size = sizeof(stack) };
	ucontext_t context;

	if (!strcmp(argv[1], "context")) {
		getcontext(&context);
		context.uc_stack = place;
		context.uc_link = NULL;
		makecontext(&context, (void (*)(void))spin, 0);
		setcontext(&context);
	} else if (!strcmp(argv[1], "own")) {
		stack[1 << 13] = spin;
		stack[(1 << 13) + 1] = finish;
		__asm__ volatile("mov %0, %%rsp; ret" : : "r"(stack + (1 << 13)) : "memory");
	}
	sigaltstack(&place, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = spin,
				       .sa_flags = strcmp(argv[1], "plain") ? SA_ONSTACK : 0 },
		  NULL);
	return raise(SIGUSR1);
}
