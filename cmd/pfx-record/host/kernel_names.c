#include "kernel_names.h"

#include <sys/mman.h>

#include "../probes/bpf.h"
#include "base/sort.h"
#include "machine/catalog.h"
#include "os/file.h"
#include "raw/writer.h"
#include "symtab/code_names.h"
#include "symtab/kallsyms_cache.h"
#include "symtab/running_kernel.h"
#include "synthesize.h"

struct kernel_names {
	const struct event *layout;
	bool is_started;       /* the mappings of the kernel and its modules have been added */
	bool has_all;	       /* /proc/kallsyms has been read into `all` */
	struct kallsyms image; /* empty unless it was in the cache */
	struct kallsyms all;
	uint64_t image_start, image_end;
	struct map sent;	  /* the symbols that the stream has, by their addresses */
	struct code_names mapped; /* the ranges that the stream has mappings for */
	struct map bpf_sizes;	  /* of the functions of BPF programs, by their addresses */
};

struct kernel_names *kernel_names_create(const struct event *layout)
{
	struct kernel_names *names = xcalloc(1, sizeof(*names));

	names->layout = layout;
	return names;
}

void kernel_names_destroy(struct kernel_names *names)
{
	if (!names)
		return;
	kallsyms_release(&names->image);
	kallsyms_release(&names->all);
	map_release(&names->sent);
	code_names_release(&names->mapped);
	map_release(&names->bpf_sizes);
	free(names);
}

void kernel_names_note_code(struct kernel_names *names, uint64_t address, uint64_t size)
{
	/* Any name will do but the empty one, which would mark the range as unknown. */
	code_names_add(
		&names->mapped,
		&(struct code_name){ .start = address, .end = address + size, .name = "code" });
}

static void add_mapping(struct kernel_names *names, struct procfs_mapping mapping,
			const char *module, struct buffer *out)
{
	struct build_id id = running_kernel_build_id(module);

	mapping.protection = PROT_READ | PROT_EXEC;
	synthesize_mapping(names->layout, (struct raw_origin){ .pid = -1 }, &mapping, &id, out);
	kernel_names_note_code(names, mapping.start, mapping.end - mapping.start);
}

static const struct kallsyms *all_symbols(struct kernel_names *names)
{
	if (names->has_all)
		return &names->all;
	names->has_all = true;
	bpf_add_code_sizes(&names->bpf_sizes);
	if (kallsyms_load(&names->all, PROC_KALLSYMS, NULL) && !names->image.entries.count)
		kallsyms_cache_store(&names->all);
	return &names->all;
}

/* If the addresses are hidden they stay 0, which readers take to mean everywhere. */
static void add_image(struct kernel_names *names, struct buffer *out)
{
	const struct kallsyms *symbols =
		kallsyms_cache_load(&names->image) ? &names->image : all_symbols(names);
	const char *reference = kallsyms_address_of(symbols, "_text") ? "_text" : "_stext";
	AUTO_FREE char *name = xasprintf(KERNEL_MAPPING_NAME "%s", reference);
	uint64_t start = kallsyms_address_of(symbols, reference);
	uint64_t end =
		kallsyms_address_of(symbols, "_end") ?: kallsyms_address_of(symbols, "_etext");

	names->image_start = start;
	names->image_end = end;
	add_mapping(names,
		    (struct procfs_mapping){ .start = start,
					     .end = start ? end ?: UINT64_MAX : 0,
					     .offset = start,
					     .path = name },
		    NULL, out);
}

/* Each line of /proc/modules is "NAME SIZE USERS LIST STATE 0xADDRESS". */
static void add_modules(struct kernel_names *names, struct buffer *out)
{
	AUTO_FREE char *text = file_read_text("/proc/modules");
	AUTO_VEC VEC(struct code_name) modules = {};

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *module = strsep(&line, " ");
		const char *address = line ? strstr(line, " 0x") : NULL;
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start)
			vec_push(&modules,
				 (struct code_name){ .start = start,
						     .end = start + strtoull(line, NULL, 10),
						     .name = module });
	}
	vec_sort_by_key(&modules);
	vec_each(module, &modules) {
		AUTO_FREE char *name = xasprintf("[%s]", module->name);
		/* The size includes its data, which since Linux 6.4 may lie elsewhere. */
		uint64_t end = module < &vec_last(&modules) ? MIN(module->end, module[1].start)
							    : module->end;

		add_mapping(
			names,
			(struct procfs_mapping){ .start = module->start, .end = end, .path = name },
			module->name, out);
	}
}

/*
 * Returns 0 if the size is unknown. kallsyms has no sizes, and the distance to its next symbol may
 * include code that is newer or has no name.
 */
static uint64_t generated_size(const struct kernel_names *names, const struct table_symbol *symbol)
{
	enum { USUAL_SIZE_MAX = 4096 };
	uint64_t size = MIN(symbol->end - symbol->start, USUAL_SIZE_MAX);

	if (names->bpf_sizes.count && starts_with(symbol->name, "bpf_prog_"))
		size = map_get(&names->bpf_sizes, symbol->start, 0);
	return MIN(size, code_names_next_address(&names->mapped, symbol->start) - symbol->start);
}

/* Code that the kernel generated before the recording, such as a BPF program, is in no mapping. */
static void add_generated(struct kernel_names *names, const struct table_symbol *symbol,
			  uint64_t address, struct buffer *out)
{
	uint64_t size = generated_size(names, symbol);

	if (address - symbol->start >= size)
		return;
	synthesize_kernel_code(names->layout, symbol->start, size, symbol->name, out);
	kernel_names_note_code(names, symbol->start, size);
}

static void add_symbol(struct kernel_names *names, uint64_t address, bool is_return,
		       struct buffer *out)
{
	bool is_cached = names->image.entries.count && address >= names->image_start &&
			 address < names->image_end;
	struct table_symbol symbol;

	if (!kallsyms_find(is_cached ? &names->image : all_symbols(names), address, is_return,
			   &symbol))
		return;
	if (!code_names_find(&names->mapped, address, NO_TIME, NULL)) {
		add_generated(names, &symbol, address, out);
	} else if (!map_get(&names->sent, symbol.start, 0)) {
		size_t start = raw_begin_extra(out, EXTRA_KERNEL_SYMBOL);

		buffer_add_u64(out, symbol.start);
		buffer_add_u64(out, symbol.end - symbol.start);
		buffer_add_char(out, (char)symbol.binding);
		raw_add_name(out, start, symbol.name);
		raw_end(out, start);
		map_put(&names->sent, symbol.start, 0, true);
	}
}

void kernel_names_add(struct kernel_names *names, uint64_t address, struct buffer *out)
{
	if (!names->is_started) {
		names->is_started = true;
		add_image(names, out);
		add_modules(names, out);
	}
	add_symbol(names, address, false, out);
	add_symbol(names, address, true, out);
}
