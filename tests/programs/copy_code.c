/*
 * Replaces the pages of its function original() by other memory, says "ready", and runs what is
 * there until its standard input ends. That is a copy of the function, unless the argument is:
 *
 *	other		a copy of another function
 *	other-first	that for a moment, called from run_other(), and then the true copy
 *	writable	the true copy, in memory that stays writable
 *	memfd		the true copy, in a private mapping of a memfd
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 64 * 1024 };

#define FUNCTION __attribute__((noipa)) /* NOLINT: only gcc builds this, and clang lacks it */
#define SPINNER(name, count)                                                                       \
	FUNCTION __attribute__((aligned(PAGE), section(".text.sorted." #count))) static void name( \
		void)                                                                              \
	{                                                                                          \
		for (volatile int i = 0; i < (count); i++)                                         \
			;                                                                          \
	}

SPINNER(original, 1000001)
SPINNER(other, 1000002)
SPINNER(last, 1000003)

static void replace_code(const void *contents, int protection)
{
	char *code = mmap(original, PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	memcpy(code, contents, PAGE);
	__builtin___clear_cache(code, code + PAGE);
	if (mprotect(code, PAGE, PROT_READ | PROT_EXEC | protection))
		exit(1);
}

static void replace_by_memfd(const void *contents)
{
	int fd = memfd_create("text", 0);

	if (write(fd, contents, PAGE) != PAGE || mmap(original, PAGE, PROT_READ | PROT_EXEC,
						      MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
		exit(1);
}

FUNCTION static void run_other(void)
{
	replace_code(other, 0);
	for (int i = 0; i < 5; i++)
		original();
}

int main(int argc, char **argv)
{
	static char saved[PAGE];
	const char *how = argc > 1 ? argv[1] : "";

	last();
	memcpy(saved, strcmp(how, "other") ? original : other, PAGE);
	if (!strcmp(how, "other-first")) {
		kill(getppid(), SIGSTOP); /* so that the recorder finds both mappings at once */
		run_other();
	}
	if (!strcmp(how, "memfd"))
		replace_by_memfd(saved);
	else
		replace_code(saved, strcmp(how, "writable") ? 0 : PROT_WRITE);
	if (!strcmp(how, "other-first"))
		kill(getppid(), SIGCONT);
	puts("ready");
	fflush(stdout);
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0))
		original();
	return 0;
}
