/*
 * The checksum of a stream's blocks. It is the CRC-32 of zlib and gzip, which finds every flipped
 * bit, and which a reader in any language can compute with its standard library.
 */
#pragma once

#include <libdeflate.h>

#include "base/util.h"

/* Continues a checksum, which starts at 0, over more bytes. */
static inline uint32_t checksum_add(uint32_t checksum, struct bytes bytes)
{
	return bytes.size ? libdeflate_crc32(checksum, bytes.data, bytes.size) : checksum;
}
