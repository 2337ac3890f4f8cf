#include "symtab/kallsyms.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"
#include "symtab/lines.h"

static void add_line(struct symbol_table *table, struct cursor line)
{
	enum {
		PAGE = 4096
	};
	uint64_t address;

	if (!take_hex(&line, &address) || !address)
		return;
	char type = (char)cursor_u8(&line), kind = (char)(type | 0x20);
	const uint8_t *after_type = line.at;

	skip_space(&line);
	if (line.at == after_type || !cursor_left(&line) || *line.at == '$' ||
	    (kind != 't' && kind != 'w' && kind != 'd' && kind != 'b'))
		return;

	bool in_module = line.end[-1] == ']';
	char *name = arena_copy(&table->names, cursor_rest(&line));

	if (in_module)
		name[strcspn(name, " \t")] = '\0';
	/* Nothing says where a module's last symbol ends, and unnamed code may follow it. */
	vec_push(&table->symbols,
		 (struct table_symbol){
			 .start = address,
			 .end = ALIGN_UP(address + (in_module ? 64 * KIB : 16 * MIB), PAGE),
			 .name = name,
			 .binding = type == 'W'	   ? STB_WEAK
				    : type == kind ? STB_LOCAL
						   : STB_GLOBAL,
			 .is_unsized = true,
			 .is_code = kind == 't' || kind == 'w',
		 });
}

void kallsyms_parse(struct symbol_table *table, struct bytes text)
{
	struct cursor rest = cursor_of(text, false), line;

	while (next_line(&rest, &line))
		add_line(table, line);
}

/* Its name may be cut, but its address still ends the symbol before it. */
static void add_cut_line(struct symbol_table *table, struct buffer *line)
{
	size_t count = table->symbols.count;

	buffer_add_char(line, '\n');
	kallsyms_parse(table, buffer_bytes(line));
	table->is_cut = table->symbols.count > count;
	if (table->is_cut)
		vec_last(&table->symbols).end = vec_last(&table->symbols).start;
}

bool kallsyms_load(struct symbol_table *table, const char *path, const atomic_bool *stop,
		   struct buffer *whole)
{
	enum {
		STEP = 64 * KIB,
		USUAL_COUNT = 1 << 17,
	};
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer text = {};
	ssize_t got = -1;

	vec_reserve(&table->symbols,
		    USUAL_COUNT); /* growing to it would leave as much again in holes */

	while (fd >= 0 && !(stop && *stop) &&
	       (got = TEMP_FAILURE_RETRY(read(fd, buffer_room(&text, STEP), STEP))) > 0) {
		const char *newline = memrchr(text.data + text.size, '\n', got);
		struct bytes lines = bytes_of(text.data, newline ? newline + 1 - text.data : 0);

		text.size += got;
		kallsyms_parse(table, lines);
		if (whole)
			buffer_add_bytes(whole, lines);
		buffer_drop(&text, lines.size);
	}
	add_cut_line(table, &text);
	symbol_table_finish(table);
	return !got;
}

struct build_id running_kernel_build_id(const char *module)
{
	AUTO_FREE char *path = module ? xasprintf("/sys/module/%s/notes/.note.gnu.build-id", module)
				      : xstrdup("/sys/kernel/notes");
	AUTO(buffer_release) struct buffer notes = {};

	file_read(path, &notes);
	for (struct cursor in = cursor_of(buffer_bytes(&notes), false); cursor_left(&in);) {
		uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		struct bytes name = cursor_padded(&in, ALIGN_UP(name_size, 4));
		struct bytes value = cursor_bytes(&in, size);

		if (type == NT_GNU_BUILD_ID && bytes_equal(name, bytes_of_string(ELF_NOTE_GNU)))
			return build_id_of(value);
		cursor_skip(&in, -size % 4);
	}
	return (struct build_id){};
}

char *running_kernel_boot_id(void)
{
	return file_read_text("/proc/sys/kernel/random/boot_id");
}

struct bytes running_kernel_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	/* The section headers come last. */
	return bytes_of(image,
			image ? image->e_shoff + (size_t)image->e_shnum * image->e_shentsize : 0);
}
