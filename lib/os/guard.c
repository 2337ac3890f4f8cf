#include "os/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

static const int crashes[] = { SIGSEGV, SIGFPE, SIGILL, SIGABRT, SIGTRAP };
static const bool always = true;
static struct sigaction earlier[NSIG];
static _Thread_local struct guard {
	const volatile bool *is_exposed;
	sigjmp_buf way_out;
} * innermost;

static struct {
	const char *crash_message;
	volatile sig_atomic_t *stray_crash;
} threads;

static void give_up(int number)
{
	(void)!write(STDERR_FILENO, threads.crash_message, strlen(threads.crash_message));
	_exit(1);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
	enum { SECONDS_LEFT = 3 };
	bool is_stray = threads.stray_crash && gettid() != getpid();
	bool is_guarded = innermost && *innermost->is_exposed;

	if (is_stray || (is_guarded && threads.stray_crash && innermost->is_exposed != &always)) {
		signal(SIGALRM, give_up);
		alarm(SECONDS_LEFT);
	}
	if (is_guarded)
		siglongjmp(innermost->way_out, number);
	if (is_stray)
		for (*threads.stray_crash = number;;)
			pause();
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

int run_guarded_while(const volatile bool *is_exposed, void (*run)(void *context), void *context)
{
	static bool is_installed;
	struct guard *outer = innermost, guard;

	if (UNLIKELY(!is_installed))
		install();
	is_installed = true;
	guard.is_exposed = is_exposed;
	int crash = sigsetjmp(guard.way_out, false);

	if (!crash) {
		innermost = &guard;
		run(context);
	}
	innermost = outer;
	return crash;
}

int run_guarded(void (*run)(void *context), void *context)
{
	return run_guarded_while(&always, run, context);
}

void guard_threads(const char *crash_message, volatile sig_atomic_t *stray_crash)
{
	threads.crash_message = crash_message;
	threads.stray_crash = stray_crash;
}

static void map_zeros(int number, siginfo_t *info, void *context)
{
	size_t page = getpagesize();
	char *start = (char *)info->si_addr - (uintptr_t)info->si_addr % page;

	if (info->si_code != BUS_ADRERR ||
	    mmap(start, page, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
		 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void survive_shrinking_files(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = map_zeros, .sa_flags = SA_SIGINFO },
		  NULL);
}
