/* lib/base, against plain models and the C library. */
#include "base/cpu_list.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/sort.h"
#include "base/text.h"
#include "check.h"

static void map_agrees_with_an_array(void)
{
	AUTO(map_release) struct map map = {};
	uint64_t model[500] = {};

	for (int step = 1; step < 200000; step++) {
		uint64_t key = random_below(COUNT_OF(model));

		CHECK(map_get(&map, key / 7, key % 7) == model[key]);
		model[key] = random_below(2) * step;
		if (model[key])
			map_put(&map, key / 7, key % 7, model[key]);
		else
			map_remove(&map, key / 7, key % 7);
	}
}

static void equal_strings_share_an_id(void)
{
	AUTO(strings_release) struct strings strings = {};

	for (uint32_t i = 0; i < 20000; i++) {
		AUTO_FREE char *text = xasprintf("%u", i % 5000);

		CHECK(strings_add(&strings, bytes_of_string(text)) == i % 5000 + 1);
		CHECK(!strcmp(strings_get(&strings, i % 5000 + 1), text));
	}
	CHECK(!strings_find(&strings, bytes_of_string("absent")));
}

struct item {
	uint64_t key, order;
};

static void sorting_is_stable(void)
{
	for (size_t count = 0; count < 50000; count = count * 3 + 1) {
		AUTO_VEC VEC(struct item) items = {};

		for (size_t i = 0; i < count; i++) {
			vec_push(&items, (struct item){ random_below(64) << random_below(58), i });
			if (i == count / 4 * 3) /* The rest are additions to a sorted table. */
				vec_sort_by_key(&items);
		}
		vec_sort_by_key(&items);
		for (struct item *at = items.items; count && at + 1 < items.items + count; at++)
			CHECK(at->key < at[1].key ||
			      (at->key == at[1].key && at->order < at[1].order));
	}
}

static void numbers_print_as_by_printf(void)
{
	for (int step = 0; step < 50000; step++) {
		uint64_t n = random_below(UINT64_MAX) >> random_below(64);
		int width = (int)random_below(24);
		AUTO_FREE char *expected = xasprintf("%*lu%*ld%*lx%0*lu%0*lx", width, n, width,
						     (int64_t)-n, width, n, width, n, width, n);
		AUTO(buffer_release) struct buffer out = {};

		text_add_unsigned(&out, n, width);
		text_add_signed(&out, (int64_t)-n, width);
		text_add_hex(&out, n, width);
		text_add_zero_padded(&out, n, width);
		text_add_zero_padded_hex(&out, n, width);
		CHECK(!strcmp(buffer_string(&out), expected));
	}
	for (uint32_t n = 0; n < 1000000; n++) {
		AUTO(buffer_release) struct buffer out = {};

		text_add_six_digits(&out, n);
		CHECK(out.size == 6 && strtoul(buffer_string(&out), NULL, 10) == n);
	}
}

static void text_is_parsed_strictly(void)
{
	AUTO_VEC u32_vec cpus = {};
	uint64_t value;

	CHECK(text_parse_u64("0xfF", &value) && value == 255);
	CHECK(!text_parse_u64("18446744073709551616", &value));
	CHECK(!text_parse_u64("-1", &value) && !text_parse_u64("1x", &value));
	CHECK(text_parse_seconds("1700000000.000000001", &value) && value == 1700000000000000001);
	must(cpu_list_parse(&cpus, "0-2,8"));
	CHECK(cpus.count == 4 && cpus.items[3] == 8);
}

static void a_cursor_stops_at_its_end(void)
{
	struct cursor cursor = cursor_of(bytes_of("\1\2\3", 3), true);

	CHECK(cursor_u16(&cursor) == 0x102 && !cursor.overrun);
	CHECK(cursor_u16(&cursor) == 0 && cursor.overrun);
	cursor = cursor_of(bytes_of("abc", 3), false);
	CHECK(!cursor_array(&cursor, 1ULL << 63, 2).size && cursor.overrun);
}

int main(void)
{
	map_agrees_with_an_array();
	equal_strings_share_an_id();
	sorting_is_stable();
	numbers_print_as_by_printf();
	text_is_parsed_strictly();
	a_cursor_stops_at_its_end();
	return 0;
}
