/* A .dwp package. The same file serves as the binary whose skeleton units are looked up in it. */
#include "resolve/dwarf/package.h"
#include "fuzz.h"

static void find_units(const struct dwarf_file *binary, const char *path)
{
	struct dwarf_package *package = dwarf_package_open(binary, path);
	Dwarf_Die skeleton, root;

	for (Dwarf_CU *unit = NULL;
	     package &&
	     !dwarf_get_units(dwarf_file_handle(binary), unit, &unit, NULL, NULL, &skeleton, NULL);)
		dwarf_package_find_unit(package, &skeleton, &root);
	dwarf_package_close(package);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = file_in_memory("package", bytes_of(data, size));
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO_ELF struct elf_file *file = elf_file_open(path);
	struct dwarf_file *binary;

	if (!file)
		return 0;
	struct error *error = dwarf_file_open(file, &binary);

	if (!error)
		find_units(binary, path);
	error_destroy(error);
	dwarf_file_close(binary);
	return 0;
}
