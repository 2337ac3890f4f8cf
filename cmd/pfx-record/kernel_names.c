#include "kernel_names.h"

#include <sys/mman.h>

#include "base/file.h"
#include "machine/catalog.h"
#include "raw/writer.h"
#include "symtab/kallsyms.h"
#include "synthesize.h"

void kernel_names_release(struct kernel_names *names)
{
	symbol_table_release(&names->table);
	vec_release(&names->is_sent);
	code_names_release(&names->mapped);
}

void kernel_names_note_code(struct kernel_names *names, uint64_t address, uint64_t size)
{
	if (!code_names_find(&names->mapped, address, NO_TIME, NULL))
		code_names_add(&names->mapped,
			       &(struct code_name){ address, address + size, .name = "" });
}

static void add_mapping(struct kernel_names *names, struct procfs_mapping mapping,
			const char *module, struct buffer *out)
{
	struct build_id id = running_kernel_build_id(module);

	mapping.protection = PROT_READ | PROT_EXEC;
	synthesize_mapping(names->layout, PERF_RECORD_MISC_KERNEL, -1, &mapping, &id, out);
	kernel_names_note_code(names, mapping.start, mapping.end - mapping.start);
}

static uint64_t address_of(const struct kernel_names *names, const char *name)
{
	const struct table_symbol *symbol = symbol_table_find_name(&names->table, name);

	return symbol ? symbol->start : 0;
}

/* If the addresses are hidden they stay 0, which readers take to mean everywhere. */
static void add_image(struct kernel_names *names, struct buffer *out)
{
	const char *reference = address_of(names, "_text") ? "_text" : "_stext";
	AUTO_FREE char *name = xasprintf(KERNEL_MAPPING_NAME "%s", reference);
	uint64_t start = address_of(names, reference);
	uint64_t end = address_of(names, "_end") ?: address_of(names, "_etext");

	add_mapping(names,
		    (struct procfs_mapping){ start, start ? end ?: UINT64_MAX : 0, start,
					     .path = name },
		    NULL, out);
}

/* Each line of /proc/modules is "NAME SIZE USERS LIST STATE 0xADDRESS". */
static void add_modules(struct kernel_names *names, struct buffer *out)
{
	AUTO_FREE char *text = file_read_text("/proc/modules");

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *module = strsep(&line, " "),
			   *address = line ? strstr(line, " 0x") : NULL;
		AUTO_FREE char *name = xasprintf("[%s]", module);
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start)
			add_mapping(names,
				    (struct procfs_mapping){
					    start, start + strtoull(line, NULL, 10), .path = name },
				    module, out);
	}
}

/* Code that the kernel generated before the recording, such as a BPF program, is in no mapping. */
static void add_generated(struct kernel_names *names, const struct table_symbol *symbol,
			  uint64_t address, struct buffer *out)
{
	/* kallsyms has no sizes, and newer code may lie beyond */
	enum {
		USUAL_SIZE_MAX = 4096
	};
	uint64_t size = MIN(symbol->end - symbol->start, USUAL_SIZE_MAX);

	if (address - symbol->start >= size)
		return;
	size_t start = raw_begin(out, PERF_RECORD_KSYMBOL, 0);

	buffer_add_u64(out, symbol->start);
	buffer_add_u32(out, size);
	buffer_add_u16(out, PERF_RECORD_KSYMBOL_TYPE_BPF);
	buffer_add_u16(out, 0);
	raw_add_name(out, start, symbol->name);
	synthesize_end(names->layout, 0, 0, start, out);
	kernel_names_note_code(names, symbol->start, size);
}

static void add_symbol(struct kernel_names *names, uint64_t address, bool is_return,
		       struct buffer *out)
{
	struct aliases aliases = symbol_table_find_code(&names->table, address, is_return);

	if (!aliases.count)
		return;
	const struct table_symbol *symbol = &aliases.symbols[aliases.count - 1];
	bool *is_sent = vec_slot(&names->is_sent, symbol - names->table.symbols.items);

	if (!code_names_find(&names->mapped, address, NO_TIME, NULL)) {
		add_generated(names, symbol, address, out);
	} else if (!*is_sent) {
		size_t start = raw_begin_extra(out, EXTRA_KERNEL_SYMBOL);

		buffer_add_u64(out, symbol->start);
		buffer_add_u64(out, symbol->end - symbol->start);
		buffer_add_char(out, (char)symbol->binding);
		raw_add_name(out, start, symbol->name);
		raw_end(out, start);
		*is_sent = true;
	}
}

void kernel_names_add_anew(struct kernel_names *names, uint64_t address, struct buffer *out)
{
	if (!names->is_loaded) {
		names->is_loaded = true;
		kallsyms_load(&names->table, PROC_KALLSYMS, NULL, NULL);
		add_image(names, out);
		add_modules(names, out);
	}
	add_symbol(names, address, false, out);
	add_symbol(names, address, true, out);
}
