/* lib/io/lender, with a child at the other end of a real pipe. */
#include "io/lender.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "os/file.h"

enum { TOTAL = 12 * MIB, PIECE_MAX = 300 * KIB };

static uint8_t byte_at(size_t offset)
{
	return offset * 0x9e3779b97f4a7c15 >> 56;
}

/* Reads in pieces of any size, and now and then lets the pipe fill up. */
static void read_and_compare(int pipe)
{
	static uint8_t piece[PIECE_MAX];
	size_t offset = 0;

	for (ssize_t got; (got = read(pipe, piece, 1 + random_below(PIECE_MAX))) > 0;) {
		for (ssize_t i = 0; i < got; i++)
			CHECK(piece[i] == byte_at(offset++));
		if (!random_below(16))
			usleep(5000);
	}
	CHECK(offset == TOTAL);
}

/* Returns once the reader has made its promise, if it makes one. */
static pid_t start_reader(const int ends[2], bool accepts)
{
	int ready[2];
	char nothing;

	CHECK(!pipe(ready));
	pid_t child = fork();

	if (!child) {
		close(ends[1]);
		if (accepts)
			accept_lent_pages(ends[0]);
		close(ready[1]);
		read_and_compare(ends[0]);
		_exit(0);
	}
	close(ends[0]);
	close(ready[1]);
	CHECK(!read(ready[0], &nothing, 1));
	close(ready[0]);
	return child;
}

/* Returns how many bytes were lent. A pipe of more than 1 MiB needs CAP_SYS_RESOURCE. */
static size_t pass_through(size_t pipe_size, bool accepts)
{
	static uint8_t piece[PIECE_MAX];
	struct lender lender = {};
	size_t lent = 0;
	int ends[2], status;

	CHECK(!pipe(ends));
	fcntl(ends[1], F_SETPIPE_SZ, pipe_size);
	pid_t reader = start_reader(ends, accepts);

	for (size_t offset = 0; offset < TOTAL;) {
		size_t wanted = random_below(PIECE_MAX), size = MIN(wanted, TOTAL - offset);

		for (size_t i = 0; i < size; i++)
			piece[i] = byte_at(offset++);
		struct bytes rest = lender_write(&lender, ends[1], bytes_of(piece, size));

		lent += size - rest.size;
		CHECK(file_write_all(ends[1], rest));
	}
	lender_release(&lender);
	close(ends[1]);
	CHECK(waitpid(reader, &status, 0) == reader && !status);
	return lent;
}

static pid_t start_idle_borrower(int pipe)
{
	pid_t child = fork();
	int status;

	if (!child) {
		accept_lent_pages(pipe);
		raise(SIGSTOP);
	}
	CHECK(waitpid(child, &status, WUNTRACED) == child);
	return child;
}

/* Between one borrower and the next, a third reader moves the pages to a pipe of its own. */
static void change_readers(void)
{
	static uint8_t piece[32 * KIB];
	struct lender lender = {};
	int ends[2], held[2][2];

	CHECK(!pipe(ends) && !pipe(held[0]) && !pipe(held[1]));
	for (int turn = 0; turn < 2; turn++) {
		pid_t borrower = start_idle_borrower(ends[0]);

		memset(piece, turn, sizeof(piece));
		CHECK(!lender_write(&lender, ends[1], bytes_of(piece, sizeof(piece))).size);
		CHECK(!kill(borrower, SIGKILL) && waitpid(borrower, NULL, 0) == borrower);
		CHECK(splice(ends[0], NULL, held[turn][1], NULL, sizeof(piece), 0) ==
		      sizeof(piece));
	}
	for (int turn = 0; turn < 2; turn++)
		CHECK(read(held[turn][0], piece, sizeof(piece)) == sizeof(piece) &&
		      piece[0] == turn);
	lender_release(&lender);
}

int main(void)
{
	change_readers();
	CHECK(pass_through(MIB, true) > TOTAL * 9 / 10);
	CHECK(pass_through(4 * KIB, true) > TOTAL * 9 / 10);
	CHECK(pass_through(8 * MIB, true) > 0);
	CHECK(pass_through(MIB, false) == 0);
}
