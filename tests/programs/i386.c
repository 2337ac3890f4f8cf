/*
 * A 32-bit x86 program that needs no 32-bit C library. It spins in run > outer > middle > leaf,
 * makes system calls through the vDSO, and spins in a signal handler. Given an argument, it only
 * waits for a signal.
 */
enum { EXIT = 1, GETPID = 20, PAUSE = 29, KILL = 37, SIGNAL = 48, SIGUSR1 = 10, AT_SYSINFO = 32 };

#define FUNCTION __attribute__((noipa)) /* NOLINT: only gcc builds this, and clang lacks it */

static void *enter_kernel;
static volatile int sink;

FUNCTION static int call_kernel(int number, int a, int b)
{
	__asm__ volatile("call *%3" : "+a"(number) : "b"(a), "c"(b), "m"(enter_kernel) : "memory");
	return number;
}

FUNCTION static void leaf(int n)
{
	while (n--)
		sink++;
}

FUNCTION static void middle(int n)
{
	volatile char aligned[64] __attribute__((aligned(64)));

	aligned[0] = 0;
	leaf(n);
	sink += aligned[0];
}

FUNCTION static void outer(void)
{
	middle(40000000);
	sink++;
}

FUNCTION static void handler(int signal)
{
	for (int n = 40000000; n--;)
		sink++;
}

FUNCTION __attribute__((used)) static void run(int *stack)
{
	int argument_count = stack[0];

	for (stack += 1 + argument_count + 1; *stack++;) /* the arguments and the environment */
		;
	while (stack[0] != AT_SYSINFO)
		stack += 2;
	enter_kernel = (void *)(long)stack[1];
	if (argument_count > 1)
		call_kernel(PAUSE, 0, 0);
	outer();
	for (int i = 0; i < 300000; i++)
		call_kernel(GETPID, 0, 0);
	call_kernel(SIGNAL, SIGUSR1, (int)(long)handler);
	call_kernel(KILL, call_kernel(GETPID, 0, 0), SIGUSR1);
	call_kernel(EXIT, 0, 0);
}

__asm__(".text; .globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined eip;"
	"xor %ebp, %ebp; push %esp; call run; hlt; .cfi_endproc; .size _start, . - _start");
