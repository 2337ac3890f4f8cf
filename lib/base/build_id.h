/* The identity that a linker gives to a binary. */
#pragma once

#include "base/util.h"

enum {
	BUILD_ID_MAX = 32,
	BUILD_ID_PERF_MAX = 20, /* what the kernel and perf keep of one */
};

/* Unused bytes are zero. A size of 0 means that there is none. */
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX];
};

struct build_id build_id_of(struct bytes bytes);

static inline struct bytes build_id_bytes(const struct build_id *id)
{
	return bytes_of(id->bytes, id->size);
}

/* Both exist, and agree in the bytes that perf keeps. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);

/* Ids that match have the same hash. */
uint64_t build_id_hash(const struct build_id *id);

struct build_id_text {
	char hex[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_text(const struct build_id *id);

/*
 * The printf format of a debug file's path. Its arguments are the text of a build id, and that text
 * without its first two digits.
 */
#define DEBUG_FILE_PATH "/usr/lib/debug/.build-id/%.2s/%s.debug"
