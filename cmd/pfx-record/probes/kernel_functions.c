#include "kernel_functions.h"

#include "../events/suggestion.h"
#include "abi.h"
#include "base/map.h"
#include "event/registers.h"
#include "os/file.h"
#include "pattern.h"
#include "probe.h"
#include "symtab/kallsyms.h"

struct match {
	const char *name;
	uint64_t address;
};

typedef VEC(struct match) match_list;

static uint64_t key_of(const char *name)
{
	return hash_bytes(bytes_of_string(name));
}

/*
 * The kernel refuses probes in some functions, which must not spoil a glob. It takes them in those
 * that ftrace lists. The set stays empty if there is no such list.
 */
static void add_traceable(const char *directory, struct map *names)
{
	AUTO_FREE char *list = file_read_text("%s/available_filter_functions", directory);
	AUTO_FREE char *refused = file_read_text("/sys/kernel/debug/kprobes/blacklist");

	for (char *rest = list, *word; list && (word = strtok_r(rest, " \n", &rest));)
		map_put(names, key_of(word), 0, true);
	for (char *rest = refused, *word; refused && (word = strtok_r(rest, " \t\n", &rest));)
		if (map_get(names, key_of(word), 0))
			map_remove(names, key_of(word), 0);
}

/* ftrace lists a function under only one of its names. */
static void add_addresses(const struct kallsyms *symbols, const struct map *names,
			  struct map *addresses)
{
	vec_each(entry, &symbols->entries)
		if (map_get(names, key_of(symbols->names.data + entry->name), 0))
			map_put(addresses, entry->start, 0, true);
}

static void find_matches(const struct kallsyms *symbols, const struct pattern *pattern,
			 const char *directory, match_list *matches)
{
	AUTO(map_release) struct map listed = {};
	AUTO(map_release) struct map traceable = {};

	if (pattern->is_glob) {
		add_traceable(directory, &listed);
		add_addresses(symbols, &listed, &traceable);
	}
	vec_each(entry, &symbols->entries) {
		const char *name = symbols->names.data + entry->name;

		if (!pattern_matches(pattern, name) ||
		    (matches->count && vec_last(matches).address == entry->start))
			continue;
		if (!pattern->is_glob ||
		    (!is_cold_part(name) &&
		     (!traceable.count || map_get(&traceable, entry->start, 0))))
			vec_push(matches, (struct match){ name, entry->start });
	}
}

static struct error *refuse(struct event_text *in, const struct pattern *pattern,
			    const struct kallsyms *symbols)
{
	struct suggestion suggestion = { .typed = pattern->text };

	vec_each(entry, &symbols->entries)
		suggestion_offer(&suggestion, symbols->names.data + entry->name);
	const char *question = suggestion_finish(&suggestion, in);

	return FAIL_AT(in, pattern->word.place,
		       "the kernel has no function '%s' that can be probed%s", pattern->text,
		       question);
}

/* The probe goes by address, since several static functions can have one name. */
static struct error *add_function(struct probe_request *request, const struct pattern *pattern,
				  const struct match *match, const struct btf *btf)
{
	const char *kind = pattern->is_return ? "kretprobe" : "kprobe";
	AUTO_FREE char *function = pattern_label(pattern, match->name);
	AUTO_FREE char *name = xasprintf("%s:%s", kind, function);
	AUTO_FREE char *location = xasprintf("%#lx", match->address + pattern->displacement);
	AUTO_VEC probe_fields fields = {};
	struct callee callee = {
		.machine = architecture_of(NULL) == ARCH_X86 ? EM_X86_64 : EM_AARCH64,
		.is_one_of_many = pattern->is_glob,
	};

	if (!pattern->displacement)
		callee.prototype = prototype_from_btf(btf, match->name);
	if (pattern->is_return)
		abi_add_return_fields(&callee, request, &fields);
	else
		abi_add_entry_fields(&callee, request, &fields);
	if (!pattern->displacement)
		abi_add_call_fields(&callee, &fields);
	return probe_add_place(
		request,
		(struct probe_name){ .full = name, .system = kind, .short_name = function },
		(struct probe_place){ .location = location,
				      .uses_trampoline = pattern->is_return,
				      .fields = &fields });
}

static struct error *add_functions(struct probe_request *request, const struct pattern *pattern,
				   const match_list *matches)
{
	struct btf *btf = kernel_btf_load();
	struct error *error = NULL;

	vec_each(match, matches)
		error = error ?: add_function(request, pattern, match, btf);
	kernel_btf_free(btf);
	return error;
}

struct error *kernel_functions_add_events(struct probe_request *request, struct word function,
					  bool is_return)
{
	AUTO(kallsyms_release) struct kallsyms symbols = {};
	AUTO_VEC match_list matches = {};
	struct pattern pattern;
	const char *directory;

	TRY(pattern_parse(request->in, function, is_return, &pattern));
	TRY(probes_check_support(true, &directory));
	if (!kallsyms_load(&symbols, PROC_KALLSYMS, NULL) || !symbols.entries.count)
		return error_new(
			"cannot create kernel probes: " PROC_KALLSYMS
			" shows no addresses: run as root, with kernel.kptr_restrict below 2");
	find_matches(&symbols, &pattern, directory, &matches);
	if (!matches.count)
		return refuse(request->in, &pattern, &symbols);
	TRY(pattern_check_count(request->in, &pattern, matches.count));
	return add_functions(request, &pattern, &matches);
}
