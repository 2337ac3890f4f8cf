#include "stage/item_queue.h"

/* An item is packed as its kind and its fields. Each takes a multiple of 4 bytes, to align ids. */
enum { UNIT = sizeof(uint32_t) };

void item_queue_release(struct item_queue *queue)
{
	buffer_release(&queue->packed);
	queue->start = 0;
}

static void pack_bytes(struct buffer *out, struct bytes bytes)
{
	buffer_add_u32(out, bytes.size);
	buffer_add_bytes(out, bytes);
	buffer_extend(out, -bytes.size % UNIT);
}

static void pack_text(struct buffer *out, const char *text)
{
	pack_bytes(out, bytes_of(text, text ? strlen(text) + 1 : 0));
}

/* Enough for a packed sample, so that a queue of one needs a single allocation. */
static size_t room_for(const struct sample *sample)
{
	size_t size = UNIT + SAMPLE_HEAD_SIZE;

	sample_each_part(part, sample, ALL_PARTS)
		size += 2 * (size_t)UNIT + sample->parts[part].size;
	return size;
}

void item_queue_push(struct item_queue *queue, const struct item *item)
{
	struct buffer *out = &queue->packed;

	if (UNLIKELY(queue->start > out->size / 2)) {
		buffer_drop(out, queue->start);
		queue->start = 0;
	}
	if (!out->capacity && item->kind == ITEM_SAMPLE)
		buffer_room(out, room_for(item->sample));
	buffer_add_u32(out, item->kind);
	if (LIKELY(item->kind == ITEM_SAMPLE)) {
		buffer_add(out, item->sample, SAMPLE_HEAD_SIZE);
		sample_each_part(part, item->sample, ALL_PARTS)
			pack_bytes(out, item->sample->parts[part]);
	} else if (item->kind == ITEM_SIDEBAND) {
		buffer_add(out, item->sideband, sizeof(*item->sideband));
		pack_text(out, item->sideband->name);
		pack_text(out, item->sideband->mapping.listed_name);
		pack_bytes(out, item->sideband->data);
		pack_bytes(out, item->sideband->unknown_fields);
	} else if (item->kind == ITEM_TEXT) {
		pack_bytes(out, item->text);
	} else {
		buffer_add_u64(out, item->time);
	}
}

static const void *unpack(struct item_queue *queue, size_t size)
{
	const char *at = queue->packed.data + queue->start;

	queue->start += ALIGN_UP(size, UNIT);
	return at;
}

static struct bytes unpack_bytes(struct item_queue *queue)
{
	size_t size = load_u32(unpack(queue, sizeof(uint32_t)));

	return bytes_of(unpack(queue, size), size);
}

static const char *unpack_text(struct item_queue *queue)
{
	struct bytes text = unpack_bytes(queue);

	return text.size ? (const char *)text.data : NULL;
}

bool item_queue_pop(struct item_queue *queue, struct queued_item *out)
{
	struct item *item = &out->item;

	if (!item_queue_bytes(queue))
		return false;
	item->kind = load_u32(unpack(queue, sizeof(uint32_t)));
	if (LIKELY(item->kind == ITEM_SAMPLE)) {
		item->sample =
			memcpy(&out->sample, unpack(queue, SAMPLE_HEAD_SIZE), SAMPLE_HEAD_SIZE);
		sample_each_part(part, item->sample, ALL_PARTS)
			item->sample->parts[part] = unpack_bytes(queue);
	} else if (item->kind == ITEM_SIDEBAND) {
		item->sideband = memcpy(&out->sideband, unpack(queue, sizeof(out->sideband)),
					sizeof(out->sideband));
		item->sideband->name = unpack_text(queue);
		item->sideband->mapping.listed_name = unpack_text(queue);
		item->sideband->data = unpack_bytes(queue);
		item->sideband->unknown_fields = unpack_bytes(queue);
	} else if (item->kind == ITEM_TEXT) {
		item->text = unpack_bytes(queue);
	} else {
		item->time = load_u64(unpack(queue, sizeof(item->time)));
	}
	return true;
}
