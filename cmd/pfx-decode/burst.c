#include "burst.h"

enum {
	BURST_SIZE = 3 * KIB,
	USUAL_SAMPLE_SIZE = 256,
	/* For all bursts together. More would soon cause the renumbering that wastes the work. */
	DEFINED_AHEAD = STREAM_DEFINITION_BYTES_MAX / 16,
};

void burst_release(struct burst *burst)
{
	buffer_release(&burst->encoded);
	item_queue_release(&burst->samples);
	*burst = (struct burst){};
}

bool burst_add(struct burst *burst, const struct item *item)
{
	if (item->kind != ITEM_SAMPLE || sample_has(item->sample, PART_STACK) ||
	    item_queue_bytes(&burst->samples) > BURST_SIZE - USUAL_SAMPLE_SIZE)
		return false;
	if (!burst->encoded.capacity) {
		buffer_room(&burst->encoded, BURST_SIZE);
		buffer_room(&burst->samples.packed, BURST_SIZE);
	}
	item_queue_push(&burst->samples, item);
	return true;
}

/* Encodes the first samples of the queue, as far as this burst's share of definitions goes. */
static struct error *encode(struct burst *burst, struct stream_writer *writer)
{
	size_t most = stream_writer_defined(writer) + DEFINED_AHEAD / burst->peers;
	struct item_queue rest = burst->samples;

	burst->encoded.size = burst->at = 0;
	burst->numbering = stream_writer_numbering(writer);
	for (struct queued_item queued;
	     stream_writer_defined(writer) <= most && item_queue_pop(&rest, &queued);)
		TRY(stream_writer_encode(writer, burst->catalog, queued.item.sample,
					 &burst->encoded));
	burst->unencoded = item_queue_bytes(&rest);
	return NULL;
}

struct error *burst_start(struct burst *burst, struct stream_writer *writer,
			  const struct catalog *catalog, size_t peers)
{
	burst->catalog = catalog;
	burst->peers = peers;
	return encode(burst, writer);
}

static NEVER_INLINE struct error *encode_again(struct burst *burst, struct stream_writer *writer)
{
	size_t written = burst->at;
	struct queued_item queued;

	for (burst->at = 0; burst->at < written; burst->at += burst_first(burst)->size)
		item_queue_pop(&burst->samples, &queued);
	return encode(burst, writer);
}

struct error *burst_write_first(struct burst *burst, struct stream_writer *writer)
{
	if (UNLIKELY(burst->numbering != stream_writer_numbering(writer)))
		TRY(encode_again(burst, writer));
	struct bytes first = bytes_of(burst_first(burst), burst_first(burst)->size);

	TRY(stream_writer_put_encoded(writer, first));
	burst->at += first.size;
	if (LIKELY(!burst_is_empty(burst)))
		return NULL;
	item_queue_keep_last(&burst->samples, burst->unencoded);
	return encode(burst, writer);
}
