#include "base/build_id.h"

#include "base/map.h"

struct build_id build_id_of(struct bytes bytes)
{
	struct build_id id = { .size = MIN(bytes.size, BUILD_ID_MAX) };

	if (id.size)
		memcpy(id.bytes, bytes.data, id.size);
	return id;
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, BUILD_ID_PERF_MAX);
}

uint64_t build_id_hash(const struct build_id *id)
{
	return hash_bytes(bytes_of(id->bytes, BUILD_ID_PERF_MAX));
}

struct build_id_text build_id_text(const struct build_id *id)
{
	static const char digits[] = "0123456789abcdef";
	struct build_id_text text = {};

	for (size_t i = 0; i < id->size; i++) {
		text.hex[2 * i] = digits[id->bytes[i] >> 4];
		text.hex[2 * i + 1] = digits[id->bytes[i] & 15];
	}
	return text;
}
