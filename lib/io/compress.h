/* zstd as a live stream, in both directions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct compressor;

struct compressor *compressor_create(int level);
void compressor_destroy(struct compressor *compressor);

/*
 * Adds the compressed form of `bytes` to `out`, flushed so that a reader can undo all of it at
 * once. `last` ends the zstd frame.
 */
void compressor_add(struct compressor *compressor, struct bytes bytes, bool last,
		    struct buffer *out);

struct decompressor;

struct decompressor *decompressor_create(void);
void decompressor_destroy(struct decompressor *decompressor);

/*
 * Adds at most `most` bytes to `out`, and takes what it used off the front of `compressed`. When it
 * adds nothing and `compressed` is empty, it needs more input.
 */
MUST_CHECK struct error *decompressor_run(struct decompressor *decompressor,
					  struct bytes *compressed, size_t most,
					  struct buffer *out);

/* Whether the input so far ends inside a zstd frame. */
bool decompressor_in_frame(const struct decompressor *decompressor);

bool is_zstd(struct bytes start);
