/* What is at an address: address spaces, symbol tables and the names of generated code. */
#include <sys/mman.h>

#include "check.h"
#include "machine/cgroups.h"
#include "machine/locate.h"
#include "resolve/symbol_index.h"
#include "symtab/demangle.h"
#include "symtab/jit.h"
#include "symtab/kallsyms.h"

static void a_space_agrees_with_an_array(void)
{
	struct module module = {};
	struct space space = {};
	uint64_t offsets[300] = {};

	for (uint64_t step = 1; step < 3000; step++) {
		uint64_t start = random_below(250), end = start + 1 + random_below(50);
		struct space parent = space_copy(&space);
		bool was_mapped = offsets[start], unmaps = !random_below(4);

		space_map(&space,
			  &(struct mapping){ start, end, step << 20, unmaps ? NULL : &module });
		CHECK(!!space_find(&parent, start) == was_mapped);
		space_release(&parent);
		for (uint64_t at = start; at < end; at++)
			offsets[at] = unmaps ? 0 : (step << 20) + at - start;
		for (uint64_t at = 0; at < COUNT_OF(offsets); at++) {
			const struct mapping *found = space_find(&space, at);

			CHECK((found ? found->offset + at - found->start : 0) == offsets[at]);
		}
	}
	space_release(&space);
	CHECK(!module.users);
}

/* Most look-ups are in code, so that heaps often grow while the cache is kept. */
static void cached_locations_follow_mappings_and_forks(void)
{
	static const char *const names[] = { "[heap]", "//anon", "[stack]", "/a", "/b" };
	AUTO(machine_release) struct machine machine;
	size_t kept = 0;

	machine_init(&machine);
	catalog_host_slot(&machine.catalog, 1);
	for (int step = 0; step < 100000; step++) {
		int32_t pid = 1 + (int32_t)random_below(2);
		struct process *process = machine_task(&machine, 1, pid, pid)->process;
		uint64_t version = process->version, name = random_below(COUNT_OF(names));
		struct sideband record = { .kind = random_below(20) ? SIDEBAND_MAP : SIDEBAND_FORK,
					   .pid = pid,
					   .tid = pid,
					   .other_pid = 3 - pid,
					   .other_tid = 3 - pid,
					   .address = random_below(6),
					   .size = 1 + random_below(2),
					   .name = names[name],
					   .mapping.protection = names[name][2] ? 0 : PROT_EXEC };

		machine_apply(&machine, 1, &record);
		kept += record.kind == SIDEBAND_MAP && process->version == version;
		pid = 1 + (int32_t)random_below(2);
		process = machine_task(&machine, 1, pid, pid)->process;
		for (uint64_t at = 0; at < 8; at++) {
			const struct mapping *mapping = process_mapping(process, at);

			if (!(mapping && mapping->is_code) && random_below(20))
				continue;
			uint32_t location =
				machine_locate(&machine, process, PERF_RECORD_MISC_USER, at, 0);

			CHECK(catalog_site_of(&machine.catalog, location)->module ==
			      (mapping ? mapping->module->id : 0));
		}
	}
	CHECK(kept > 1000);
}

static const char *kernel_name(const struct kallsyms *symbols, uint64_t address, bool is_return)
{
	struct table_symbol found;

	return kallsyms_find(symbols, address, is_return, &found) ? found.name : "";
}

static void kallsyms_reads_as_people_save_it(void)
{
	static const char *const texts[] = {
		"ffffffff810000a0 T first\nffffffff810000c0 t second\nffffffff810000f0 T end\n",
		"\xef\xbb\xbf"
		"FFFFFFFF810000A0 T first\r\n\r\nFFFFFFFF810000C0 t second \r\n"
		"FFFFFFFF810000F0 T end\r\nFFFFFFFF81",
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		AUTO(kallsyms_release) struct kallsyms symbols = {};

		kallsyms_parse(&symbols, bytes_of_string(texts[i]));
		CHECK(symbols.entries.count == 3);
		CHECK(!strcmp(kernel_name(&symbols, 0xffffffff810000bf, false), "first"));
		CHECK(!strcmp(kernel_name(&symbols, 0xffffffff810000c0, false), "second"));
		CHECK(!strcmp(kernel_name(&symbols, 0xffffffff810000c0, true), "first"));
		CHECK(!strcmp(kernel_name(&symbols, 0xffffffff810000a0, true), "first"));
		CHECK(!strcmp(kernel_name(&symbols, 0xffffffff8100009f, false), ""));
	}
}

static void a_label_yields_to_its_function(void)
{
	AUTO(symbol_table_release) struct symbol_table table = {};

	vec_push(&table.symbols, (struct table_symbol){ 0x100, 0x180, "function" });
	for (uint64_t at = 0x101; at < 0x140; at++)
		vec_push(&table.symbols,
			 (struct table_symbol){ at, 0x900, "label", .is_unsized = true });
	vec_push(&table.symbols, (struct table_symbol){ 0x200, 0x900, "stub", .is_unsized = true });
	symbol_table_finish(&table);
	CHECK(!strcmp(symbol_table_find(&table, 0x150).symbols->name, "function"));
	CHECK(!strcmp(symbol_table_find(&table, 0x210).symbols->name, "stub"));
}

/* Sized and unsized symbols, with aliases and nesting, some of them outside the segment. */
static void add_random_symbols(struct symbol_table *table, size_t count, uint64_t end)
{
	static const char names[256];
	uint64_t size_max = 1 + random_below(end / 4), unsized_share = random_below(11);

	for (size_t i = 0; i < count; i++) {
		uint64_t start = random_below(end), size = 1 + random_below(i % 8 ? 4 : size_max);
		bool is_unsized = random_below(10) < unsized_share;

		vec_push(&table->symbols,
			 (struct table_symbol){ .start = start,
						.end = is_unsized ? end : start + size,
						.name = names + i % sizeof(names),
						.is_unsized = is_unsized });
	}
}

static void an_index_of_symbols_agrees_with_their_table(void)
{
	enum { END = 2000 };
	struct elf_segment segment = { .address = END / 10, .size = END * 8 / 10 };
	const struct elf_file layout = { .segments = { .items = &segment, .count = 1 } };

	for (size_t count = 0; count < 600; count += 3) {
		AUTO(symbol_table_release) struct symbol_table table = {};
		struct symbol_sources sources = { .layout = &layout };

		add_random_symbols(&table, count, END);
		vec_each(symbol, &table.symbols)
			vec_push(&sources.others.symbols, *symbol);
		symbol_table_finish(&table);
		struct symbol_index *index = symbol_index_create(sources, NULL);

		for (uint64_t address = 0; address < END + END / 4; address++) {
			struct aliases found = symbol_index_find(index, address, false);
			struct aliases right = symbol_table_find(&table, address);

			CHECK(found.count == right.count);
			for (size_t i = 0; i < found.count; i++)
				CHECK(found.symbols[i].name == right.symbols[i].name &&
				      found.symbols[i].end == right.symbols[i].end);
		}
		CHECK(symbol_index_table(index)->symbols.count == table.symbols.count);
		symbol_index_destroy(index);
	}
}

static void keep_name(void *names, const struct code_name *name)
{
	struct code_name entry = *name;

	entry.known_by = NEVER_KNOWN;
	code_names_add(names, &entry);
}

static void a_jit_map_reads_as_people_save_it(void)
{
	const char *text = "10A0 2F one two\r\n\r\n0x2000 0x10 three\n2000 10 four\n3000 10 cut sh";
	AUTO(code_names_release) struct code_names names = {};
	struct jit_file *file = jit_file_create(false);
	bool is_ambiguous = false;

	for (; *text; text++)
		jit_file_parse(file, bytes_of(text, 1), keep_name, &names);
	jit_file_destroy(file);
	CHECK(!strcmp(code_names_find(&names, 0x10ce, 1, NULL)->name, "one two"));
	CHECK(!code_names_find(&names, 0x10cf, 1, NULL) &&
	      !code_names_find(&names, 0x3000, 1, NULL));
	CHECK(!code_names_find(&names, 0x2000, 1, &is_ambiguous) && is_ambiguous);
}

static const char *name_at(const struct code_names *names, uint64_t address, uint64_t time)
{
	bool is_ambiguous;
	const struct code_name *found = code_names_find(names, address, time, &is_ambiguous);

	return found ? found->name : is_ambiguous ? "ambiguous" : "none";
}

static void reused_code_is_ambiguous_while_it_changes(void)
{
	AUTO(code_names_release) struct code_names names = {};

	code_names_add(&names, &(struct code_name){ 0x1000, 0x2008, 10, "old", .known_by = 12 });
	CHECK(!strcmp(name_at(&names, 0x2000, 11), "old"));
	code_names_add(&names, &(struct code_name){ 0x2000, 0x2010, 20, "new", .known_by = 25 });
	CHECK(!strcmp(name_at(&names, 0x1fff, 22), "old"));
	CHECK(!strcmp(name_at(&names, 0x2007, 22), "ambiguous"));
	CHECK(!strcmp(name_at(&names, 0x2008, 22), "new"));
	CHECK(!strcmp(name_at(&names, 0x2007, 25), "new"));
	AUTO(code_names_release) struct code_names early = code_names_inherit(&names, 22);
	AUTO(code_names_release) struct code_names late = code_names_inherit(&names, 25);

	code_names_add(&names, &(struct code_name){ 0x2000, 0x2010, 30, "exact" });
	CHECK(!strcmp(name_at(&names, 0x2000, 30), "exact"));
	CHECK(!strcmp(name_at(&names, 0x2000, 29), "none"));
	CHECK(!strcmp(name_at(&early, 0x2000, 99), "ambiguous"));
	CHECK(!strcmp(name_at(&late, 0x2000, 99), "new"));
}

static void cgroups_in_use_outlast_the_others(void)
{
	AUTO(cgroups_release) struct cgroups cgroups = {};

	for (uint64_t id = 1; id < 3 * CGROUPS_KEPT; id++) {
		cgroups_add(&cgroups, 1, id, id == 1 ? "/busy" : "/idle");
		CHECK(!strcmp(cgroups_find(&cgroups, 1, 1), "/busy"));
	}
	CHECK(!cgroups_find(&cgroups, 1, 2) && cgroups_find(&cgroups, 1, 2 * CGROUPS_KEPT));
}

static bool demangles(const char *name, enum name_style style, const char *expected)
{
	AUTO(buffer_release) struct buffer out = {};

	demangle(name, style, &out);
	return !strcmp(buffer_string(&out), expected);
}

static void names_are_demangled(void)
{
	AUTO_FREE char *mangled = xasprintf("_ZN1a5000x%04999dEv", 0);
	AUTO_FREE char *plain = xasprintf("a::x%04999d", 0);

	CHECK(demangles("_ZN1a1bEi", NAMES_PLAIN, "a::b"));
	CHECK(demangles("_ZN1a1bEi", NAMES_WITH_SIGNATURES, "a::b(int)"));
	CHECK(demangles("_ZN5chain4leaf17h0123456789abcdefE", NAMES_PLAIN, "chain::leaf"));
	CHECK(demangles("_RNvCs1234_5chain4leaf", NAMES_PLAIN, "chain::leaf"));
	CHECK(demangles("camlStdlib__List__$2b_12", NAMES_PLAIN, "Stdlib.List.+_12"));
	CHECK(demangles("caml_alloc__small", NAMES_PLAIN, "caml_alloc__small"));
	CHECK(demangles(mangled, NAMES_PLAIN, plain));
}

int main(void)
{
	a_space_agrees_with_an_array();
	cached_locations_follow_mappings_and_forks();
	kallsyms_reads_as_people_save_it();
	a_label_yields_to_its_function();
	an_index_of_symbols_agrees_with_their_table();
	a_jit_map_reads_as_people_save_it();
	reused_code_is_ambiguous_while_it_changes();
	cgroups_in_use_outlast_the_others();
	names_are_demangled();
	return 0;
}
