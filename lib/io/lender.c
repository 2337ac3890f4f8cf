#include "io/lender.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "os/file.h"

enum {
	LOAN_MIN = 16 * KIB, /* less is not worth the system calls */
	LOAN_MAX = 128 * KIB,
	RING_SIZE = PIPE_SIZE + 2 * LOAN_MAX,
	/* A reader's promise is a lock on this byte of the pipe, which is "pfx" in ASCII. */
	PROMISE_OFFSET = 0x706678,
};

void accept_lent_pages(int pipe)
{
	fcntl(pipe, F_SETLK,
	      &(struct flock){ .l_type = F_RDLCK, .l_start = PROMISE_OFFSET, .l_len = 1 });
}

/* The process that has made the promise, or -1. It is 0 if that is in another pid namespace. */
static pid_t find_borrower(int pipe)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = PROMISE_OFFSET, .l_len = 1 };

	if (fcntl(pipe, F_GETLK, &lock) || lock.l_type != F_RDLCK || lock.l_start != PROMISE_OFFSET)
		return -1;
	return lock.l_pid;
}

void lender_release(struct lender *lender)
{
	if (lender->ring)
		munmap(lender->ring, RING_SIZE);
	*lender = (struct lender){};
}

/* Not from malloc(), which would give the pages to others while the pipe has them. */
static uint8_t *map_ring(void)
{
	void *ring =
		mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (ring == MAP_FAILED)
		out_of_memory();
	return ring;
}

/* How many bytes from the position on may be overwritten and lent. */
static size_t find_room(struct lender *lender, int pipe)
{
	int unread;

	if (ioctl(pipe, FIONREAD, &unread) || unread >= RING_SIZE)
		return 0;
	/* This comes second: what has left the pipe is free only if its reader is still there. */
	pid_t borrower = find_borrower(pipe);

	if (borrower != lender->borrower)
		lender_release(lender);
	if (borrower < 0)
		return 0;
	lender->borrower = borrower;
	lender->ring = lender->ring ?: map_ring();
	/* The start of the ring is the part most likely to be in the CPU's cache. */
	if (!unread || lender->position == RING_SIZE)
		lender->position = 0;
	return RING_SIZE - MAX(lender->position, (size_t)unread);
}

/* Lends the next bytes of the ring. Returns how many the pipe has taken. */
static size_t lend(struct lender *lender, int pipe, size_t size)
{
	size_t done = 0;

	for (ssize_t taken; done < size; done += taken) {
		struct iovec rest = { lender->ring + lender->position + done, size - done };

		if ((taken = vmsplice(pipe, &rest, 1, 0)) <= 0)
			break;
	}
	lender->position += done;
	return done;
}

struct bytes lender_write(struct lender *lender, int pipe, struct bytes bytes)
{
	for (size_t room; bytes.size >= LOAN_MIN && (room = find_room(lender, pipe));) {
		size_t size = MIN(MIN(bytes.size, room), LOAN_MAX);

		memcpy(lender->ring + lender->position, bytes.data, size);
		size_t taken = lend(lender, pipe, size);

		bytes = bytes_of(bytes.data + taken, bytes.size - taken);
		if (taken < size)
			break;
	}
	return bytes;
}
