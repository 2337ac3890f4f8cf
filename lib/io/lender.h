/*
 * A quick way through a pipe, from one pfx tool to the next.
 *
 * write() allocates and fills pages under the pipe's lock, while the reader spins for it. A lender
 * copies the bytes to pages of its own, and lends those to the pipe with vmsplice(). It uses a page
 * again once that has left the pipe, which is safe only if the reader has copied it. A program such
 * as pv passes the pages themselves on. So pages are lent only to a reader that has said it copies.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A zeroed lender is ready. */
struct lender {
	uint8_t *ring;
	size_t position; /* of the next byte in the ring */
	pid_t borrower;	 /* the reader that has had the ring's pages */
};

/* What is still in the pipe stays valid. */
void lender_release(struct lender *lender);

/* Passes on as many of the bytes as it can, which may be none. Returns the rest, for write(). */
struct bytes lender_write(struct lender *lender, int pipe, struct bytes bytes);

/* Promises that the pipe is emptied by read() alone, until this process closes it. */
void accept_lent_pages(int pipe);
