#include "resolve/unwind/functions.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/sort.h"

struct function {
	uint64_t start, end;
};

struct function_bounds {
	VEC(struct function) functions; /* sorted */
};

/*
 * Whether the FDEs of a CIE give their addresses in 32 bits, relative to their own place, as is
 * usual. The encoding is the data of the letter R, and none of the letters after that have data.
 */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
	const char *letter = strchr(cie->augmentation, 'R');

	return letter && !letter[1 + strspn(letter + 1, "SBG")] && cie->augmentation_data_size &&
	       cie->augmentation_data[cie->augmentation_data_size - 1] ==
		       (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

/* `place` is the linked address of the FDE's first field. */
static void add_function(struct function_bounds *bounds, const struct elf_file *file,
			 const Dwarf_FDE *fde, uint64_t place)
{
	struct cursor fields = cursor_of(bytes_of(fde->start, fde->end - fde->start),
					 elf_file_is_big_endian(file));
	uint64_t start = place + (int32_t)cursor_u32(&fields), size = cursor_u32(&fields);

	if (size)
		vec_push(&bounds->functions,
			 (struct function){ .start = start, .end = start + size });
}

struct function_bounds *function_bounds_create(const struct elf_file *file)
{
	struct function_bounds *bounds = xcalloc(1, sizeof(*bounds));
	AUTO(map_release) struct map usual_cies = {}; /* by offset */
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".eh_frame", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	Dwarf_CFI_Entry entry;

	if (!data || !data->d_buf)
		return bounds;
	for (Dwarf_Off offset = 0, next;
	     !dwarf_next_cfi(file->header.e_ident, data, true, offset, &next, &entry);
	     offset = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			if (has_usual_encoding(&entry.cie))
				map_put(&usual_cies, offset, 0, true);
		} else if (map_get(&usual_cies, entry.fde.CIE_pointer, 0)) {
			add_function(bounds, file, &entry.fde,
				     header.sh_addr +
					     (entry.fde.start - (const uint8_t *)data->d_buf));
		}
	}
	vec_sort_by_key(&bounds->functions);
	return bounds;
}

void function_bounds_destroy(struct function_bounds *bounds)
{
	if (bounds)
		vec_release(&bounds->functions);
	free(bounds);
}

uint64_t function_bounds_find(const struct function_bounds *bounds, uint64_t address)
{
	size_t after = vec_upper_bound(&bounds->functions, start, address);
	const struct function *function = after ? &bounds->functions.items[after - 1] : NULL;

	return function && address < function->end ? function->start : 0;
}
