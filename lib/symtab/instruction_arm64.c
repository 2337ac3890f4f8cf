#include "symtab/instruction.h"

enum { FRAME_POINTER = 29, STACK_POINTER = 31 };

/* The signed number in `width` bits from bit `shift` on. */
static int64_t signed_bits(uint32_t word, unsigned shift, unsigned width)
{
	return (int32_t)(word << (32 - shift - width)) >> (32 - width);
}

/* br, blr and ret, with and without pointer authentication. */
static void describe_indirect(uint32_t word, struct instruction *out)
{
	static const enum instruction_kind kinds[] = { INSTRUCTION_JUMP, INSTRUCTION_CALL,
						       INSTRUCTION_RETURN };
	unsigned operation = word >> 21 & 7;

	out->kind = operation < COUNT_OF(kinds) ? kinds[operation] : INSTRUCTION_UNKNOWN;
	out->jump_register = (int)(word >> 5 & 31);
	/* The kernel can neither step over retaa and retab nor simulate them. */
	out->is_refused_by_kernel = out->kind == INSTRUCTION_RETURN && word & 0x800;
}

static void describe_plain(uint32_t word, uint64_t address, struct instruction *out)
{
	unsigned source = word >> 5 & 31;

	out->kind = INSTRUCTION_PLAIN;
	out->written_register = (int)(word & 31);
	out->is_sum = (word & 0xff000000) == 0x8b000000;	   /* add of two registers */
	out->switches_stack = (word & 0xfffffc1f) == 0x9100001f && /* mov sp, REGISTER */
			      source != FRAME_POINTER && source != STACK_POINTER;
	if ((word & 0x3b000000) == 0x18000000) { /* ldr of a literal */
		unsigned size = word >> 30;

		out->reference = address + 4 * signed_bits(word, 5, 19);
		out->literal_size = 4U << (word & 0x04000000 ? size : size & 1);
	} else if ((word & 0x9f000000) == 0x10000000) { /* adr */
		out->reference = address + 4 * signed_bits(word, 5, 19) + (word >> 29 & 3);
	}
}

struct instruction decode_arm64(struct bytes code, uint64_t address)
{
	struct instruction out = { .size = 4,
				   .jump_register = NO_REGISTER,
				   .written_register = NO_REGISTER };

	if (code.size < 4 || address % 4)
		return out;
	uint32_t word = load_u32(code.data);

	if ((word & 0x7c000000) == 0x14000000) { /* b and bl */
		out.kind = word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
		out.target = address + 4 * signed_bits(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		out.kind = INSTRUCTION_BRANCH; /* b.cond, cbz and cbnz */
		out.target = address + 4 * signed_bits(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz and tbnz */
		out.kind = INSTRUCTION_BRANCH;
		out.target = address + 4 * signed_bits(word, 5, 14);
	} else if ((word & 0xfe000000) == 0xd6000000) {
		describe_indirect(word, &out);
	} else if (word >> 16 == 0) { /* udf */
		out.kind = INSTRUCTION_TRAP;
	} else if (word == 0xd503201f || (word & 0xffe0001f) == 0xd4200000) { /* nop and brk */
		out.kind = INSTRUCTION_PADDING;
	} else {
		describe_plain(word, address, &out);
	}
	return out;
}
