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

static bool reader_accepts(int pipe)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = PROMISE_OFFSET, .l_len = 1 };

	return !fcntl(pipe, F_GETLK, &lock) && lock.l_type == F_RDLCK &&
	       lock.l_start == PROMISE_OFFSET;
}

void lender_release(struct lender *lender)
{
	if (lender->ring)
		munmap(lender->ring, RING_SIZE);
	*lender = (struct lender){};
}

/* How many bytes from the position on are in no pipe. */
static size_t find_room(struct lender *lender, int pipe)
{
	int unread;

	if (ioctl(pipe, FIONREAD, &unread) || unread >= RING_SIZE)
		return 0;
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
	if (bytes.size < LOAN_MIN || !reader_accepts(pipe))
		return bytes;
	/* Not from malloc(), which would give the pages to others while the pipe has them. */
	if (!lender->ring)
		lender->ring = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (lender->ring == MAP_FAILED)
		out_of_memory();
	while (bytes.size) {
		size_t room = find_room(lender, pipe), size = MIN(MIN(bytes.size, room), LOAN_MAX);

		memcpy(lender->ring + lender->position, bytes.data, size);
		size_t taken = lend(lender, pipe, size);

		bytes = bytes_of(bytes.data + taken, bytes.size - taken);
		if (!size || taken < size)
			break;
	}
	return bytes;
}
