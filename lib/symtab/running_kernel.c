#include "symtab/running_kernel.h"

#include <elf.h>
#include <sys/auxv.h>

#include "base/cursor.h"
#include "os/file.h"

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
