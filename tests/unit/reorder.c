/* The reorder buffer against a model: random holds, finishes, resets, watermarks and idle times. */
#include "check.h"
#include "stage/reorder_buffer.h"

enum { STEPS = 4000 };

/* Parts that no release has defined yet, which hold a string and a thread. */
#define PART_NOTE 54
#define PART_WAKER 60

/* Everything about sample or sideband record number N follows from N, which is also its time. */
struct run {
	struct catalog catalog;
	struct reorder_buffer *buffer;
	VEC(struct call {
		struct held_sample *held;
		uint64_t number;
	}) open;

	bool is_due[STEPS]; /* it has been passed or finished, and has not come out yet */
	bool was_held[STEPS];
	uint64_t latest, watermark, late;
	bool has_ended;
};

static uint32_t add_name(struct catalog *catalog, const char *kind, uint64_t number)
{
	AUTO_FREE char *name = xasprintf("%s%lu", kind, number % 37);

	return catalog_add_string(catalog, name);
}

static bool is_name(const char *name, const char *kind, uint64_t number)
{
	AUTO_FREE char *expected = xasprintf("%s%lu", kind, number % 37);

	return !strcmp(name, expected);
}

static uint32_t add_thread(struct catalog *catalog, uint64_t number)
{
	return catalog_add_thread(catalog,
				  &(struct thread){ .host = 1,
						    .tid = (int32_t)number,
						    .name = add_name(catalog, "comm", number) });
}

static void check_thread(const struct catalog *catalog, uint32_t id, uint64_t number)
{
	CHECK(catalog_thread(catalog, id)->tid == (int32_t)number);
	CHECK(is_name(catalog_string(catalog, catalog_thread(catalog, id)->name), "comm", number));
}

static uint32_t add_location(struct catalog *catalog, uint64_t number)
{
	AUTO_FREE char *path = xasprintf("lib%lu", number % 37);
	struct module module = { .host = 1, .name = path, .path = path };
	struct symbol symbol = { .name = add_name(catalog, "f", number), .start = number };
	struct inline_frame inlined = { .name = add_name(catalog, "inlined", number),
					.line.file = add_name(catalog, "header", number) };
	struct site site = { .module = catalog_add_module(catalog, &module)->id,
			     .symbol = catalog_add_symbol(catalog, &symbol),
			     .offset = number,
			     .line.file = add_name(catalog, "source", number),
			     .inline_count = 1,
			     .flags = SITE_NAMED | SITE_INLINED };

	return catalog_add_location(
		catalog,
		&(struct location){ .address = number,
				    .site = catalog_merge_site(catalog, &site, &inlined) });
}

static void check_location(const struct catalog *catalog, uint32_t id, uint64_t number)
{
	const struct site *site = catalog_site_of(catalog, id);
	const struct inline_frame *inlined = site_inline(catalog, site, 0);

	CHECK(catalog_location(catalog, id)->address == number && site->inline_count == 1);
	CHECK(is_name(site_module(catalog, site)->name, "lib", number));
	CHECK(is_name(site_name(catalog, site), "f", number));
	CHECK(is_name(catalog_string(catalog, site->line.file), "source", number));
	CHECK(is_name(catalog_string(catalog, inlined->name), "inlined", number));
	CHECK(is_name(catalog_string(catalog, inlined->line.file), "header", number));
}

static void check_sample(const struct catalog *catalog, const struct sample *sample)
{
	struct ids frames = sample_ids(sample, PART_FRAMES);
	uint64_t number = sample->time;

	check_thread(catalog, sample->thread, number);
	check_location(catalog, sample->location, number);
	CHECK(frames.count == number % 4);
	for (size_t i = 0; i < frames.count; i++)
		check_location(catalog, frames.items[i], number + i);
	CHECK(is_name(catalog_string(catalog, sample_ids(sample, PART_NOTE).items[0]), "note",
		      number));
	check_thread(catalog, sample_ids(sample, PART_WAKER).items[0], number + 1);
	CHECK(bytes_equal(sample_bytes(sample, PART_PAYLOAD), bytes_of("payload", number % 8)));
}

static struct error *receive(void *state, struct item *item)
{
	struct run *run = state;

	CHECK(!run->has_ended);
	run->has_ended = item->kind == ITEM_END;
	if (item->kind == ITEM_WATERMARK) {
		CHECK(item->time > run->watermark);
		run->watermark = item->time;
	}
	if (item->kind != ITEM_SAMPLE && item->kind != ITEM_SIDEBAND)
		return NULL;
	uint64_t number = item->kind == ITEM_SAMPLE ? item->sample->time : item->sideband->time;

	if (item->kind == ITEM_SAMPLE) {
		check_sample(&run->catalog, item->sample);
		CHECK(item->sample->period == 1);
	} else {
		check_thread(&run->catalog, item->sideband->thread, number);
		CHECK(is_name(item->sideband->name, "name", number));
	}
	bool is_late = number < MAX(run->latest, run->watermark);

	CHECK(run->is_due[number] && (!is_late || run->was_held[number]));
	run->is_due[number] = false;
	run->late += is_late;
	run->latest = MAX(run->latest, number);
	return NULL;
}

static void pass(struct run *run, struct item item)
{
	must(reorder_buffer_pass(run->buffer, &item));
}

/* A held sample gets its period only when it is finished. */
static void send_sample(struct run *run, uint64_t number, bool is_held)
{
	struct catalog *catalog = &run->catalog;
	uint32_t note = add_name(catalog, "note", number), waker = add_thread(catalog, number + 1);
	struct sample sample = { .thread = add_thread(catalog, number),
				 .location = add_location(catalog, number),
				 .time = number,
				 .period = !is_held };
	uint32_t frames[4];

	for (size_t i = 0; i < number % 4; i++)
		frames[i] = add_location(catalog, number + i);
	sample_set_ids(&sample, PART_FRAMES, frames, number % 4);
	sample_set_ids(&sample, PART_NOTE, &note, 1);
	sample_set_ids(&sample, PART_WAKER, &waker, 1);
	sample_set(&sample, PART_PAYLOAD, bytes_of("payload", number % 8));
	run->is_due[number] = !is_held;
	run->was_held[number] = is_held;
	if (is_held)
		vec_push(&run->open,
			 (struct call){ .held = reorder_buffer_hold(run->buffer, &sample),
					.number = number });
	else
		pass(run, (struct item){ .kind = ITEM_SAMPLE, .sample = &sample });
}

static void send_sideband(struct run *run, uint64_t number)
{
	AUTO_FREE char *name = xasprintf("name%lu", number % 37);
	struct sideband sideband = { .kind = SIDEBAND_COMM,
				     .thread = add_thread(&run->catalog, number),
				     .time = number,
				     .name = name };

	run->is_due[number] = true;
	pass(run, (struct item){ .kind = ITEM_SIDEBAND, .sideband = &sideband });
}

static void finish_one(struct run *run)
{
	struct call *slot = &run->open.items[random_below(run->open.count)], call = *slot;
	struct sample sample;

	*slot = run->open.items[--run->open.count];
	reorder_buffer_read(run->buffer, call.held, &sample);
	CHECK(sample.time == call.number);
	check_sample(&run->catalog, &sample);
	sample.period = 1;
	run->is_due[call.number] = random_below(8);
	must(reorder_buffer_finish(run->buffer, call.held,
				   run->is_due[call.number] ? &sample : NULL));
}

static void check_nothing_waits(const struct run *run)
{
	CHECK(!memchr(run->is_due, true, sizeof(run->is_due)));
}

static void step(struct run *run, uint64_t number, struct reorder_limits limits)
{
	uint64_t choice = random_below(100);

	if (choice < 50) {
		send_sample(run, number, choice < 25);
	} else if (choice < 75 && run->open.count) {
		finish_one(run);
	} else if (choice < 85) {
		send_sideband(run, number);
	} else if (choice < 93) {
		pass(run, (struct item){ .kind = ITEM_WATERMARK, .time = number });
	} else if (choice < 96) {
		pass(run, (struct item){ .kind = ITEM_RESET });
		catalog_reset(&run->catalog);
	} else {
		pass(run, (struct item){ .kind = ITEM_IDLE });
		if (!limits.patience)
			check_nothing_waits(run);
	}
}

/* Returns how many items came out of order. */
static uint64_t run_with(struct reorder_limits limits, bool finishes_all)
{
	struct run run = {};

	catalog_init(&run.catalog);
	run.buffer = reorder_buffer_create(&run.catalog, limits,
					   (struct stage){ .take = receive, .state = &run });
	for (uint64_t number = 1; number < STEPS - 1; number++)
		step(&run, number, limits);
	send_sample(&run, STEPS - 1, true);
	pass(&run, (struct item){ .kind = ITEM_WATERMARK, .time = STEPS });
	while (finishes_all && run.open.count)
		finish_one(&run);
	pass(&run, (struct item){ .kind = finishes_all ? ITEM_IDLE : ITEM_END });
	check_nothing_waits(&run);
	CHECK(run.watermark == STEPS && (finishes_all || run.has_ended));
	reorder_buffer_destroy(run.buffer);
	vec_release(&run.open);
	catalog_release(&run.catalog);
	return run.late;
}

int main(void)
{
	for (int finishes_all = 0; finishes_all < 2; finishes_all++) {
		CHECK(!run_with(
			(struct reorder_limits){ .bytes = SIZE_MAX, .patience = UINT64_MAX },
			finishes_all));
		CHECK(run_with((struct reorder_limits){ .bytes = 4 * KIB, .patience = UINT64_MAX },
			       finishes_all));
		CHECK(run_with((struct reorder_limits){ .bytes = SIZE_MAX, .patience = 1 },
			       finishes_all));
		CHECK(run_with((struct reorder_limits){ .bytes = SIZE_MAX }, finishes_all));
	}
	return 0;
}
