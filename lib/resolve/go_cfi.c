#include "resolve/go_cfi.h"

#include <dwarf.h>

static void add_leb128(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_char(out, (char)(value | 0x80));
	buffer_add_char(out, (char)value);
}

static void add_operation(struct buffer *out, uint8_t operation, uint64_t operand)
{
	buffer_add_char(out, (char)operation);
	add_leb128(out, operand);
}

/* Fills in the length of the CIE or FDE that began at `start`. */
static void end_entry(struct buffer *out, size_t start)
{
	buffer_fill(out, DW_CFA_nop, -(out->size - start) % sizeof(uint64_t));
	uint32_t length = out->size - start - sizeof(length);

	memcpy(out->data + start, &length, sizeof(length));
}

enum { X86_SP = 7, X86_RETURN = 16, ARM_RETURN = 30, ARM_SP = 31 };

static void add_cie(struct buffer *out, bool is_x86)
{
	enum { VERSION = 3, MINUS_ONE = 0x7f };

	buffer_add_u32(out, 0);
	buffer_add_u32(out, UINT32_MAX);
	/* No augmentation, and code and data are measured in bytes, the latter downwards. */
	buffer_add(out, (char[]){ VERSION, '\0', 1, MINUS_ONE }, 4);
	add_leb128(out, is_x86 ? X86_RETURN : ARM_RETURN);
	add_operation(out, DW_CFA_def_cfa, is_x86 ? X86_SP : ARM_SP);
	add_leb128(out, 0);
	end_entry(out, 0);
}

/* x86-64 has the return address above a frame. arm64 has it at the bottom, if there is a frame. */
static void add_row(struct buffer *out, bool is_x86, bool is_root, uint32_t frame_size)
{
	unsigned column = is_x86 ? X86_RETURN : ARM_RETURN;

	add_operation(out, DW_CFA_def_cfa_offset, frame_size + (is_x86 ? sizeof(uint64_t) : 0));
	if (is_root)
		add_operation(out, DW_CFA_undefined, column);
	else if (is_x86 || frame_size)
		add_operation(out, DW_CFA_offset | column, is_x86 ? sizeof(uint64_t) : frame_size);
	else
		add_operation(out, DW_CFA_same_value, column);
}

static void add_fde(struct buffer *out, bool is_x86, const struct go_frame_sizes *sizes)
{
	uint64_t address = sizes->start;
	size_t start = out->size;

	buffer_add_u64(out, 0); /* its length, and the offset of the CIE */
	buffer_add_u64(out, sizes->start);
	buffer_add_u64(out, sizes->end - sizes->start);
	vec_each(stretch, &sizes->stretches) {
		add_row(out, is_x86, sizes->is_root, stretch->frame_size);
		buffer_add_char(out, DW_CFA_advance_loc4);
		buffer_add_u32(out, stretch->end - address);
		address = stretch->end;
	}
	end_entry(out, start);
}

void go_cfi_write(const struct go_table *table, uint16_t machine, struct buffer *out)
{
	bool is_x86 = machine == EM_X86_64;
	struct go_frame_sizes sizes = {};

	if (!is_x86 && machine != EM_AARCH64)
		return;
	add_cie(out, is_x86);
	/* Functions that shared one long table could make this far larger than the file. */
	for (uint64_t i = 0; i < go_table_function_count(table) && out->size < 256 * MIB; i++)
		if (go_table_read_frame_sizes(table, i, &sizes))
			add_fde(out, is_x86, &sizes);
	vec_release(&sizes.stretches);
}
