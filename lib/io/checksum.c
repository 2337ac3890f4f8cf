#include "io/checksum.h"

#include <libdeflate.h>

struct block_checksum checksum_block(uint32_t *running, struct bytes block)
{
	if (block.size)
		*running = libdeflate_crc32(*running, block.data, block.size);
	return (struct block_checksum){ .size = block.size, .checksum = *running };
}

struct error *checksum_verify(struct verified_blocks *verified, struct input *input, size_t skip,
			      struct block_checksum expected, enum read_status *status)
{
	if (expected.size > CHECKSUM_BLOCK_MAX)
		return error_new("at byte %lu: a block of %u bytes is over the limit of %d",
				 input->offset, expected.size, CHECKSUM_BLOCK_MAX);
	size_t size = skip + expected.size;

	TRY(input_need(input, size, status));
	if (*status == READ_IDLE)
		return NULL;
	struct bytes block = bytes_of(input->window.data + skip, expected.size);

	if (*status == READ_OK &&
	    checksum_block(&verified->checksum, block).checksum != expected.checksum)
		return error_new("damaged at byte %lu: the next %zu bytes fail their checksum",
				 input->offset, size);
	verified->end = input->offset + size;
	*status = READ_OK;
	return NULL;
}
