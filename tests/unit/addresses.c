/* What is at an address: address spaces, symbol tables and the names of generated code. */
#include "check.h"
#include "machine/space.h"
#include "symtab/demangle.h"
#include "symtab/jit.h"
#include "symtab/kallsyms.h"

static void a_space_agrees_with_an_array(void)
{
	struct module module = {};
	struct space *space = space_create();
	uint64_t offsets[300] = {};

	for (uint64_t step = 1; step < 3000; step++) {
		uint64_t start = random_below(250), end = start + 1 + random_below(50);
		struct space *parent = space_share(space);
		bool was_mapped = offsets[start], unmaps = !random_below(4);

		space_map(&space,
			  &(struct mapping){ start, end, step << 20, unmaps ? NULL : &module });
		CHECK(!!space_find(parent, start) == was_mapped);
		space_drop(parent);
		for (uint64_t at = start; at < end; at++)
			offsets[at] = unmaps ? 0 : (step << 20) + at - start;
		for (uint64_t at = 0; at < COUNT_OF(offsets); at++) {
			const struct mapping *found = space_find(space, at);

			CHECK((found ? found->offset + at - found->start : 0) == offsets[at]);
		}
	}
	space_drop(space);
	CHECK(!module.users);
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

static void keep_name(void *names, const struct code_name *name)
{
	code_names_add(names, name);
}

static void a_jit_map_reads_as_people_save_it(void)
{
	const char *text = "10A0 2F one two\r\n\r\n0x2000 0x10 three\n2000 10 four\n3000 10 cut sh";
	AUTO(code_names_release) struct code_names names = {};
	AUTO(jit_file_release) struct jit_file file = {};
	bool is_ambiguous = false;

	for (; *text; text++)
		jit_file_parse(&file, bytes_of(text, 1), keep_name, &names);
	CHECK(!strcmp(code_names_find(&names, 0x10ce, 1, NULL)->name, "one two"));
	CHECK(!code_names_find(&names, 0x10cf, 1, NULL) &&
	      !code_names_find(&names, 0x3000, 1, NULL));
	CHECK(!code_names_find(&names, 0x2000, 1, &is_ambiguous) && is_ambiguous);
}

static void reused_code_has_the_name_of_its_time(void)
{
	AUTO(code_names_release) struct code_names names = {};

	code_names_add(&names, &(struct code_name){ 0x1000, 0x9000, 10, "old" });
	code_names_add(&names, &(struct code_name){ 0x2000, 0x2010, 20, "new" });
	CHECK(!strcmp(code_names_find(&names, 0x2008, 15, NULL)->name, "old"));
	CHECK(!strcmp(code_names_find(&names, 0x2008, 25, NULL)->name, "new"));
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
	kallsyms_reads_as_people_save_it();
	a_label_yields_to_its_function();
	a_jit_map_reads_as_people_save_it();
	reused_code_has_the_name_of_its_time();
	names_are_demangled();
	return 0;
}
