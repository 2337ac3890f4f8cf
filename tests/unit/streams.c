/* streams FILE...: the properties of reading and writing, on these small recordings. */
#include <unistd.h>

#include "check.h"
#include "os/file.h"
#include "stream/writer.h"
#include "tool/source.h"

static struct report report = { "streams", .quiet = true };

/* What a reading delivered: each sample as text without ids, and the stream written again. */
struct result {
	struct buffer text, stream;
	size_t samples;
	bool failed;
};

static void result_release(struct result *result)
{
	buffer_release(&result->text);
	buffer_release(&result->stream);
}

static void add_location(struct buffer *out, const struct catalog *catalog, uint32_t id)
{
	const struct site *site = catalog_site_of(catalog, id);

	buffer_printf(out, " %lx %lx %s %s %s:%u", catalog_location(catalog, id)->address,
		      site->offset, site->module ? site_module(catalog, site)->name : "",
		      site_name(catalog, site) ?: "", catalog_string(catalog, site->line.file),
		      site->line.number);
	for (size_t i = 0; i < site->inline_count; i++)
		buffer_add_string(out,
				  catalog_string(catalog, site_inline(catalog, site, i)->name));
}

static void add_sample(struct buffer *out, const struct catalog *catalog,
		       const struct sample *sample)
{
	const struct thread *thread = sample_thread(catalog, sample);

	buffer_printf(out, "\n%s %s %d %d %lu %lu", sample_event(catalog, sample)->name,
		      catalog_string(catalog, thread->name), thread->tid, sample->cpu, sample->time,
		      sample->period);
	add_location(out, catalog, sample->location);
	for (int part = 0; part < LOCATION_PARTS; part++)
		for (size_t i = 0; i < sample_ids(sample, part).count; i++)
			add_location(out, catalog, sample_ids(sample, part).items[i]);
	for (int part = LOCATION_PARTS; part < PART_COUNT; part++)
		buffer_add_bytes(out, sample_bytes(sample, part));
}

/* Feeds the input through a pipe in pieces of up to `piece` bytes. A `limit` forces resets. */
static struct result read_all(struct bytes input, size_t piece, size_t limit)
{
	struct cursor unsent = cursor_of(input, false);
	AUTO_CLOSE int copy = file_in_memory("copy", bytes_of(NULL, 0));
	AUTO(source_close_at) struct source *source = NULL;
	struct result result = {};
	struct output output;
	struct error *error;
	struct item item;
	int ends[2];

	CHECK(!pipe(ends));
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", ends[0]);

	must(source_open(path, &report, &source));
	output_adopt(&output, dup(copy), "copy");
	struct stream_writer *writer = stream_writer_create(&output);

	if (limit) {
		source_machine(source)->catalog.limit = limit;
		stream_writer_limit_definitions(writer, limit);
	}
	while (!(error = source_next(source, &item)) && item.kind != ITEM_END) {
		size_t size = 1 + random_below(piece);

		if (item.kind == ITEM_SAMPLE && ++result.samples)
			add_sample(&result.text, &source_machine(source)->catalog, item.sample);
		must(stream_writer_put(writer, &source_machine(source)->catalog, &item));
		if (item.kind == ITEM_IDLE && cursor_left(&unsent))
			CHECK(file_write_all(
				ends[1], cursor_bytes(&unsent, MIN(size, cursor_left(&unsent)))));
		else if (item.kind == ITEM_IDLE)
			close(ends[1]), ends[1] = -1;
	}
	result.failed = error;
	error_destroy(error);
	must(stream_writer_end(writer, NULL));
	stream_writer_destroy(writer);
	must(output_close(&output));
	CHECK(!lseek(copy, 0, SEEK_SET) && file_read_rest(copy, &result.stream));
	close(ends[0]);
	close(ends[1]);
	return result;
}

static bool starts(const struct buffer *whole, const struct buffer *part)
{
	return part->size <= whole->size &&
	       (!part->size || !memcmp(whole->data, part->data, part->size));
}

static void check_same(const struct result *expected, struct bytes input, size_t piece,
		       size_t limit)
{
	AUTO(result_release) struct result first = read_all(input, piece, limit);
	AUTO(result_release) struct result again = read_all(buffer_bytes(&first.stream), 32768, 0);

	CHECK(!first.failed && first.text.size == expected->text.size);
	CHECK(!again.failed && again.text.size == expected->text.size);
	CHECK(starts(&expected->text, &first.text) && starts(&expected->text, &again.text));
}

/* Counts by the lengths alone. */
static size_t samples_before(struct bytes stream, size_t cut)
{
	size_t count = 0;

	for (size_t at = STREAM_HEADER_SIZE; at < cut;) {
		uint64_t head = load_u64(stream.data + at);
		size_t end = at + 8 + (head >> 32);

		for (at += 8; (uint32_t)head == STREAM_SAMPLES && at < end;) {
			at += (uint32_t)load_u64(stream.data + at);
			count += at <= cut;
		}
		at = end;
	}
	return count;
}

static void check_cuts(const struct result *whole)
{
	struct bytes stream = buffer_bytes(&whole->stream);

	for (size_t cut = 0; cut < stream.size; cut += 1 + random_below(1 + stream.size / 1500)) {
		AUTO(result_release)
		struct result part = read_all(bytes_of(stream.data, cut), 32768, 0);

		CHECK(part.failed && starts(&whole->text, &part.text));
		CHECK(part.samples == samples_before(stream, cut));
	}
}

/* No flipped bit passes for whole, and no sample that it has changed is delivered. */
static void check_flips(struct result *whole)
{
	struct buffer *stream = &whole->stream;

	/* All the bits of the header and of the first checksum record, and then some at random. */
	for (size_t bit = 0; bit < 8 * stream->size;
	     bit += 1 + (bit < 256 ? 0 : random_below(stream->size / 25))) {
		stream->data[bit / 8] ^= (char)(1 << bit % 8);
		AUTO(result_release) struct result part = read_all(buffer_bytes(stream), 32768, 0);

		stream->data[bit / 8] ^= (char)(1 << bit % 8);
		CHECK(part.failed && starts(&whole->text, &part.text));
	}
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	for (int i = 1; i < argc; i++) {
		AUTO(buffer_release) struct buffer input = {};

		CHECK(file_read(argv[i], &input));
		AUTO(result_release) struct result whole = read_all(buffer_bytes(&input), 32768, 0);

		CHECK(!whole.failed && whole.samples);
		check_same(&whole, buffer_bytes(&input), 1, 0);
		check_same(&whole, buffer_bytes(&input), 200, 0);
		for (size_t limit = 1; limit < 1000; limit *= 3)
			check_same(&whole, buffer_bytes(&input), 4096, limit);
		check_cuts(&whole);
		check_flips(&whole);
	}
	return 0;
}
