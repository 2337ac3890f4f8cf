#include "io/compress.h"

#include <zstd.h>

struct compressor {
	ZSTD_CCtx *context;
};

struct decompressor {
	ZSTD_DCtx *context;
	bool in_frame;
	bool has_more; /* the last call filled its output */
};

/* With valid parameters, zstd's compressor fails only for lack of memory. */
static void need_memory(bool has_memory)
{
	if (!has_memory)
		out_of_memory();
}

struct compressor *compressor_create(int level)
{
	struct compressor *compressor = xcalloc(1, sizeof(*compressor));

	compressor->context = ZSTD_createCCtx();
	need_memory(compressor->context);
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, level);
	return compressor;
}

void compressor_destroy(struct compressor *compressor)
{
	if (compressor)
		ZSTD_freeCCtx(compressor->context);
	free(compressor);
}

void compressor_add(struct compressor *compressor, struct bytes bytes, bool last,
		    struct buffer *out)
{
	ZSTD_inBuffer from = { bytes.data, bytes.size, 0 };
	size_t pending;

	do {
		size_t room = ZSTD_CStreamOutSize();
		ZSTD_outBuffer to = { buffer_room(out, room), room, 0 };

		pending = ZSTD_compressStream2(compressor->context, &to, &from,
					       last ? ZSTD_e_end : ZSTD_e_flush);
		need_memory(!ZSTD_isError(pending));
		out->size += to.pos;
	} while (pending);
}

struct decompressor *decompressor_create(void)
{
	struct decompressor *decompressor = xcalloc(1, sizeof(*decompressor));

	decompressor->context = ZSTD_createDCtx();
	need_memory(decompressor->context);
	return decompressor;
}

void decompressor_destroy(struct decompressor *decompressor)
{
	if (decompressor)
		ZSTD_freeDCtx(decompressor->context);
	free(decompressor);
}

struct error *decompressor_run(struct decompressor *decompressor, struct bytes *compressed,
			       size_t most, struct buffer *out)
{
	ZSTD_inBuffer from = { compressed->data, compressed->size, 0 };
	ZSTD_outBuffer to = { buffer_room(out, most), most, 0 };

	/*
	 * zstd does not say how much it had produced when it fails. Asking for output first, with
	 * no input, and then feeding it in small steps keeps what precedes the damage. It is not
	 * asked in vain: after 16 calls without progress, it fails.
	 */
	if (!decompressor->has_more && !compressed->size)
		return NULL;
	for (from.size = 0; !to.pos; from.size = MIN(from.pos + 4 * KIB, compressed->size)) {
		size_t used = from.pos;
		size_t result = ZSTD_decompressStream(decompressor->context, &to, &from);

		if (ZSTD_isError(result))
			return error_new("cannot decompress: %s", ZSTD_getErrorName(result));
		if (to.pos || from.pos > used)
			decompressor->in_frame = result;
		if (from.pos == compressed->size)
			break;
	}
	if (from.pos)
		*compressed = bytes_of(compressed->data + from.pos, compressed->size - from.pos);
	out->size += to.pos;
	decompressor->has_more = to.pos == most;
	return NULL;
}

bool decompressor_in_frame(const struct decompressor *decompressor)
{
	return decompressor->in_frame;
}

bool is_zstd(struct bytes start)
{
	uint32_t magic = start.size < 4 ? 0 : load_u32(start.data);

	return magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}
