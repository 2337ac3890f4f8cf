#include "base/guard.h"

#include <setjmp.h>
#include <signal.h>

#include "base/util.h"

static const int crashes[] = { SIGSEGV, SIGFPE, SIGILL, SIGABRT, SIGTRAP };
static struct sigaction earlier[NSIG];
static _Thread_local sigjmp_buf *way_out;

static void on_crash(int number, siginfo_t *info, void *context)
{
	if (way_out)
		siglongjmp(*way_out, number);
	/* A fault happens again on return, and then meets the handler that was there before. */
	sigaction(number, &earlier[number], NULL);
	if (info->si_code <= 0 || number == SIGTRAP)
		raise(number);
}

static void install(void)
{
	static char spare_stack[64 * KIB]; /* for a stack that has overflowed */
	struct sigaction action = { .sa_sigaction = on_crash,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };
	stack_t stack;

	if (!sigaltstack(NULL, &stack) && (stack.ss_flags & SS_DISABLE))
		sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) },
			    NULL);
	for (size_t i = 0; i < COUNT_OF(crashes); i++)
		sigaction(crashes[i], &action, &earlier[crashes[i]]);
}

int run_guarded(void (*run)(void *context), void *context)
{
	static bool is_installed;
	sigjmp_buf here;

	if (UNLIKELY(!is_installed))
		install();
	is_installed = true;
	int crash = sigsetjmp(here, false);

	if (!crash) {
		way_out = &here;
		run(context);
	}
	way_out = NULL;
	return crash;
}
