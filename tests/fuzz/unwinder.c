/* An ELF file's unwind tables, symbols and DWARF. Its last bytes describe a stack to unwind. */
#include "resolve/unwinder.h"
#include "fuzz.h"
#include "machine/locate.h"

enum {
	CODE = 0x400000,
	STACK = 0x7ff000,
	REGISTERS = 24,
	WORDS = 64,
};

/* Two bytes for each word, which points into the code or into the stack. */
static void make_words(uint64_t *words, const uint8_t *data)
{
	for (size_t i = 0; i < WORDS; i++) {
		unsigned value = data[2 * i] | data[2 * i + 1] << 8;

		words[i] = value & 0x8000 ? STACK + value % (WORDS * 8) : CODE + value % 0x800;
	}
}

static void unwind(struct machine *machine, struct resolver *resolver, const uint64_t *words)
{
	struct unwinder *unwinder = unwinder_create(machine, resolver);
	struct task *task = machine_task(machine, 1, 1 << 30, 1 << 30);
	uint64_t registers[1 + REGISTERS] = { words[REGISTERS] & 1 ? PERF_SAMPLE_REGS_ABI_32
								   : PERF_SAMPLE_REGS_ABI_64 };
	struct sample sample = { .event = 1, .thread = machine_thread(machine, task) };

	memcpy(registers + 1, words, REGISTERS * sizeof(*words));
	registers[1 + 7] = STACK;
	sample_set_ids(&sample, PART_FRAMES, NULL, 0);
	sample_set(&sample, PART_USER_REGS, bytes_of(registers, sizeof(registers)));
	sample_set(&sample, PART_STACK, bytes_of(words, WORDS * sizeof(*words)));
	unwind_sample(unwinder, &sample);
	unwinder_destroy(unwinder);
	for (size_t i = 0; i < WORDS; i++)
		machine_locate(machine, task->process, PERF_RECORD_MISC_USER, words[i], 0);
	for (size_t id = 1; id < catalog_site_end(&machine->catalog); id++)
		resolver_describe(resolver, catalog_site(&machine->catalog, id),
				  SITE_NAMED | SITE_LINED | SITE_INLINED, task->process);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t words[WORDS];

	if (size < sizeof(words))
		return -1;
	AUTO_CLOSE int fd = file_in_memory("binary", bytes_of(data, size));
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct report report = { "unwinder", .quiet = true };
	struct search_options options = {};
	AUTO(machine_release) struct machine machine;

	machine_init(&machine);
	catalog_host_slot(&machine.catalog, 1)->architecture = xstrdup("x86_64");
	*catalog_event_slot(&machine.catalog, 1) =
		(struct event){ .attr.sample_regs_user = (1 << REGISTERS) - 1, .host = 1 };
	machine_apply(&machine, 1,
		      &(struct sideband){ SIDEBAND_MAP, PERF_RECORD_MISC_USER, .pid = 1 << 30,
					  .tid = 1 << 30, .address = CODE, .size = size,
					  .name = path,
					  .mapping = { .protection = 5, .listed_name = "" } });
	struct resolver *resolver = resolver_create(&machine, &options, &report);

	make_words(words, data + size - WORDS * 2UL);
	unwind(&machine, resolver, words);
	resolver_destroy(resolver);
	return 0;
}
