#include "functions.h"

#include "../events/suggestion.h"
#include "abi.h"
#include "base/text.h"
#include "flow.h"
#include "pattern.h"
#include "probe.h"
#include "returns.h"
#include "symtab/demangle.h"

struct search {
	struct probe_request *request;
	struct word binary;
	struct pattern pattern;
	struct program *program;

	/* The functions whose returns cannot be probed safely. */
	struct {
		size_t count;
		struct buffer lines;   /* for a notice: the first few, each with its reason */
		struct error *refusal; /* of the first, in case no other function can be probed */
	} unsafe;
};

#define TRAMPOLINE_ADVICE "add the term /trampoline/; see pfx-events(7)"

enum { UNSAFE_SHOWN = 10 };

static void search_release(struct search *search)
{
	buffer_release(&search->unsafe.lines);
	error_destroy(search->unsafe.refusal);
}

static struct callee describe_callee(const struct search *search, const char *function,
				     uint64_t address)
{
	return (struct callee){
		.machine = program_file(search->program)->header.e_machine,
		.is_go = program_is_go(search->program, address),
		.prototype = prototype_from_dwarf(search->program, address),
		.is_one_of_many =
			search->pattern.is_glob && strcmp(function, search->pattern.text) != 0,
	};
}

static struct error *add_place(const struct search *search, const char *function, uint64_t address,
			       bool uses_trampoline, const probe_fields *fields)
{
	const struct elf_file *file = program_file(search->program);
	const char *kind = search->pattern.is_return ? "uretprobe" : "uprobe";
	AUTO_FREE char *name = xasprintf("%s:%s:%s", kind, search->binary.text, function);
	uint64_t offset;

	if (!elf_file_offset(file, address, &offset))
		return FAIL_AT(search->request->in, search->pattern.word.place,
			       "%s has no code for %s", search->binary.text, function);
	AUTO_FREE char *location = xasprintf("%#lx", offset);

	return probe_add_place(
		search->request,
		(struct probe_name){ .full = name, .system = kind, .short_name = function },
		(struct probe_place){ .file = file,
				      .location = location,
				      .uses_trampoline = uses_trampoline,
				      .fields = fields });
}

static struct error *add_entry(const struct search *search, const char *function, uint64_t address)
{
	struct callee callee = describe_callee(search, function, address);
	bool is_start = program_function_at(search->program, address).start == address;
	AUTO_VEC probe_fields fields = {};

	if (flow_splits_instruction(search->program, address))
		return FAIL_AT(search->request->in, search->pattern.word.place,
			       "%s is in the middle of an instruction, which a probe would corrupt",
			       function);
	abi_add_entry_fields(&callee, search->request, &fields);
	if (is_start)
		abi_add_call_fields(&callee, &fields);
	if (is_start && callee.is_go)
		address = flow_skip_go_stack_check(search->program, address);
	return add_place(search, function, address, false, &fields);
}

static void note_unsafe(struct search *search, const char *function, const char *reason, bool is_go)
{
	if (++search->unsafe.count <= UNSAFE_SHOWN)
		buffer_printf(&search->unsafe.lines, "\n  %s: %s", function, reason);
	if (!search->unsafe.refusal)
		search->unsafe.refusal = FAIL_AT(
			search->request->in, search->pattern.word.place,
			"cannot safely probe the returns of %s: %s%s", function, reason,
			is_go ? ""
			      : "\nif no exception or coroutine switch passes through it, " TRAMPOLINE_ADVICE);
}

/* There are none if the function never returns, or if it is noted as unsafe. */
static void find_return_sites(struct search *search, const char *function, uint64_t entry,
			      return_sites *sites)
{
	struct error *reason = returns_find(search->program, entry, sites);
	bool is_go = program_is_go(search->program, entry);

	if (reason && search->request->allows_trampoline && !is_go)
		vec_push(sites, (struct return_site){ .address = entry, .uses_trampoline = true });
	else if (reason)
		note_unsafe(search, function, reason->message, is_go);
	error_destroy(reason);
}

static struct error *add_returns(struct search *search, const char *function, uint64_t entry)
{
	struct callee callee = describe_callee(search, function, entry);
	AUTO_VEC probe_fields fields = {};
	AUTO_VEC return_sites sites = {};

	if (program_function_at(search->program, entry).start != entry)
		return FAIL_AT(search->request->in, search->pattern.word.place,
			       "a return probe takes the start of a function");
	find_return_sites(search, function, entry, &sites);
	abi_add_return_fields(&callee, search->request, &fields);
	abi_add_call_fields(&callee, &fields);
	vec_each(site, &sites)
		TRY(add_place(search, function, site->address, site->uses_trampoline, &fields));
	return NULL;
}

static struct error *add_function(struct search *search, const char *function, uint64_t address)
{
	return search->pattern.is_return ? add_returns(search, function, address)
					 : add_entry(search, function, address);
}

/* Compilers and linkers also leave symbols for stubs and labels, which nobody calls. */
static bool is_function(const struct table_symbol *symbol)
{
	return symbol->is_code && !symbol->is_plt && symbol->name[0] != '.' &&
	       !is_cold_part(symbol->name);
}

/*
 * Sets `printed` to a symbol's name as pfx prints it, with its parameters if the pattern has any.
 */
static void print_name(const struct search *search, const char *linked, struct buffer *printed)
{
	printed->size = 0;
	demangle(linked, strchr(search->pattern.text, '(') ? NAMES_WITH_SIGNATURES : NAMES_PLAIN,
		 printed);
}

static char *without_version(const struct table_symbol *symbol)
{
	return bytes_dup(bytes_of(symbol->name, strcspn(symbol->name, "@")));
}

static struct error *refuse_name(const struct search *search, bool met_indirect)
{
	struct suggestion suggestion = { .typed = search->pattern.text };
	struct event_text *in = search->request->in;
	AUTO(buffer_release) struct buffer printed = {};

	if (met_indirect)
		return FAIL_AT(
			in, search->pattern.word.place,
			"'%s' only picks one of several functions when the program starts (an IFUNC)\n"
			"probe those, by a glob such as '__%s_*'",
			search->pattern.text, search->pattern.text);
	vec_each(symbol, &program_symbols(search->program)->symbols) {
		AUTO_FREE char *linked = without_version(symbol);

		print_name(search, linked, &printed);
		if (is_function(symbol))
			suggestion_offer(&suggestion, buffer_string(&printed));
	}
	return FAIL_AT(in, search->pattern.word.place, "%s%s has no function '%s'%s",
		       search->binary.text,
		       program_is_stripped(search->program) ? ", which is stripped," : "",
		       search->pattern.word.text, suggestion_finish(&suggestion, in));
}

/* A function goes by its name as pfx prints it, or as the linker has it. */
static struct error *add_by_name(struct search *search)
{
	const struct pattern *pattern = &search->pattern;
	AUTO(buffer_release) struct buffer printed = {};
	AUTO(string_vec_release) string_vec labels = {};
	AUTO_VEC u64_vec addresses = {};
	bool met_indirect = false;

	vec_each(symbol, &program_symbols(search->program)->symbols) {
		uint64_t address = symbol->start + pattern->displacement;
		AUTO_FREE char *linked = without_version(symbol);

		if (!is_function(symbol))
			continue;
		print_name(search, linked, &printed);
		if (!pattern_matches(pattern, buffer_string(&printed)) &&
		    strcmp(pattern->text, linked) != 0)
			continue;
		met_indirect |= symbol->is_indirect;
		/* The table is sorted, so the aliases of a function come one after another. */
		if (symbol->is_indirect || (addresses.count && vec_last(&addresses) == address) ||
		    (pattern->displacement && pattern->displacement >= symbol->end - symbol->start))
			continue;
		vec_push(&addresses, address);
		vec_push(&labels, pattern_label(pattern, buffer_string(&printed)));
	}
	if (!addresses.count)
		return refuse_name(search, met_indirect);
	TRY(pattern_check_count(search->request->in, pattern, addresses.count));
	for (size_t i = 0; i < addresses.count; i++)
		TRY(add_function(search, labels.items[i], addresses.items[i]));
	return NULL;
}

static struct error *add_by_offset(struct search *search, uint64_t offset)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(program_file(search->program)->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    offset - header.sh_offset < header.sh_size)
			return add_function(search, search->pattern.word.text,
					    header.sh_addr + offset - header.sh_offset);
	return FAIL_AT(search->request->in, search->pattern.word.place,
		       "%s has no code at this offset in the file", search->binary.text);
}

static struct error *open_program(const struct event_text *in, struct word binary,
				  struct program **program)
{
	AUTO_ELF struct elf_file *file = NULL;

	TRY(probe_open_binary(in, binary, &file));
	unsigned machine = file->header.e_machine;

	if (!file->has_code)
		return FAIL_AT(in, binary.place,
			       "%s has no code: name the program, and not its debug file",
			       binary.text);
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return FAIL_AT(in, binary.place, "%s is for neither x86 nor arm64", binary.text);
	*program = program_create(TAKE(file));
	return NULL;
}

/* A glob does without the unsafe functions, so that one of them does not cost all the others. */
static void note_omission(struct search *search)
{
	struct buffer *lines = &search->unsafe.lines;

	if (search->unsafe.count > UNSAFE_SHOWN)
		buffer_printf(lines, "\n  and %zu more", search->unsafe.count - UNSAFE_SHOWN);
	AUTO_FREE char *notice = xasprintf(
		"uretprobe:%s:%s left out the functions whose returns cannot be probed safely:%s\n"
		"outside Go, if no exception or coroutine switch passes through them, " TRAMPOLINE_ADVICE,
		search->binary.text, search->pattern.text, buffer_string(lines));

	probe_note_omission(search->request, notice);
}

struct error *functions_add_events(struct probe_request *request, struct word binary,
				   struct word function, bool is_return)
{
	AUTO(program_destroy_guarded) struct program *program = NULL;
	struct event_text *in = request->in;
	size_t before = in->selectors->list.count;
	uint64_t offset;

	TRY(open_program(in, binary, &program));
	AUTO(search_release)
	struct search search = { .request = request, .binary = binary, .program = program };

	TRY(pattern_parse(in, function, is_return, &search.pattern));
	TRY(text_parse_u64(function.text, &offset) ? add_by_offset(&search, offset)
						   : add_by_name(&search));
	if (in->selectors->list.count == before)
		return TAKE(search.unsafe.refusal)
			       ?: FAIL_AT(in, function.place, "'%s' never returns", function.text);
	if (search.unsafe.count && !search.pattern.is_glob)
		return TAKE(search.unsafe.refusal);
	if (search.unsafe.count)
		note_omission(&search);
	return NULL;
}
