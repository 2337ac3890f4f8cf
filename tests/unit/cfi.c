/* cfi FILE: the rows of a file's .eh_frame are those that libdw finds, all through its code. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "check.h"
#include "resolve/unwind/cfi.h"

static void check_register(const struct cfi_frame *ours, Dwarf_Frame *theirs, int number)
{
	const struct unwind_value *value = &ours->registers[number];
	Dwarf_Op storage[3], *ops;
	size_t count;

	CHECK(!dwarf_frame_register(theirs, number, storage, &ops, &count));
	bool is_cfa = count == 2 && ops[1].atom == DW_OP_stack_value; /* libdw's default for sp */

	if (!(ours->saved >> number & 1)) {
		CHECK(!count || is_cfa);
		return;
	}
	CHECK(count);
	CHECK(value->is_loaded ==
	      (ops[0].atom != DW_OP_regx && ops[count - 1].atom != DW_OP_stack_value));
	if (!value->operations)
		CHECK(value->offset == (count > 1 ? (int64_t)ops[1].number : 0));
	else if (ops[0].atom == DW_OP_regx)
		CHECK(value->operations[0] == DW_OP_reg0 + ops[0].number);
	else
		CHECK(value->operations[0] == ops[1].atom);
}

static bool check_row(const struct cfi *cfi, Dwarf_CFI *reference, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *theirs = NULL;
	struct cfi_row row;
	Dwarf_Addr end;
	Dwarf_Op *cfa;
	size_t count;
	bool is_signal, is_found = cfi_find_row(cfi, address, &row);

	CHECK(is_found == !dwarf_cfi_addrframe(reference, address, &theirs));
	if (!is_found)
		return false;
	CHECK(dwarf_frame_info(theirs, NULL, &end, &is_signal) == (int)row.return_address);
	CHECK(row.start <= address && row.end == end && row.is_signal == is_signal);
	CHECK(cfi_function_start(cfi, address) - 1 < row.start);
	CHECK(!dwarf_frame_cfa(theirs, &cfa, &count));
	if (row.frame.cfa.operations)
		CHECK(row.frame.cfa.operations[0] == cfa->atom);
	else
		CHECK(row.frame.cfa.target == cfa->number &&
		      row.frame.cfa.offset == (int64_t)cfa->number2);
	for (int number = 0; number < UNWIND_REGISTERS; number++)
		check_register(&row.frame, theirs, number);
	return true;
}

int main(int argc, char **argv)
{
	AUTO_ELF struct elf_file *file = argc == 2 ? elf_file_open(argv[1]) : NULL;
	size_t rows = 0;

	CHECK(file);
	struct cfi *cfi = cfi_from_eh_frame(file);
	Dwarf_CFI *reference = dwarf_getcfi_elf(file->elf);

	vec_each(segment, &file->segments)
		for (uint64_t at = 0; segment->is_code && at < segment->size;
		     at += 1 + random_below(16))
			rows += check_row(cfi, reference, segment->address + at);
	CHECK(rows > 1000);
	dwarf_cfi_end(reference);
	cfi_destroy(cfi);
	return 0;
}
