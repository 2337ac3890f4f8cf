/*
 * Checksums over the blocks of a stream. A record before each block states its size, and the
 * checksum of all the blocks up to its end, so a missing block is found too.
 *
 * The checksum is the CRC-32 of zlib and gzip. It finds every flipped bit, and a reader in any
 * language can compute it with its standard library.
 */
#pragma once

#include "io/input.h"

/* As it lies in a stream. */
struct block_checksum {
	uint32_t size, checksum;
};

/* Describes the block that follows those whose checksum is `*running`, and updates that. */
struct block_checksum checksum_block(uint32_t *running, struct bytes block);

/* How far a reader has verified its input. A zeroed one has seen no checksum. */
struct verified_blocks {
	uint64_t end; /* of the last block, where the next checksum record is due */
	uint32_t checksum;
};

/*
 * Verifies the block that starts `skip` bytes into the window, which may move. After READ_IDLE,
 * call it again. A block that the input ends in cannot be verified. It is accepted with READ_OK, so
 * that its whole records are not lost, and the caller must fail when the input ends before `end`.
 */
MUST_CHECK struct error *checksum_verify(struct verified_blocks *verified, struct input *input,
					 size_t skip, struct block_checksum expected,
					 enum read_status *status);

enum { CHECKSUM_BLOCK_MAX = 32 << 20 };
