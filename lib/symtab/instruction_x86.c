#include "base/cursor.h"
#include "symtab/instruction.h"

/*
 * What follows each opcode:
 *   .  nothing                     3  nothing, and it is invalid in 64-bit mode
 *   m  a ModRM byte                g  a ModRM byte, and an immediate if it is "test"
 *   b  an 8-bit immediate          B  the same after a ModRM byte
 *   z  a 16- or 32-bit immediate   Z  the same after a ModRM byte
 *   w  a 16-bit immediate          v  an immediate of the operand's full size
 *   j  an 8-bit distance           J  a 32-bit distance
 *   a  an address                  e  the three bytes of "enter"
 *   x  not decoded
 */
/* clang-format off */
static const char one_byte_forms[] =
	"mmmmbz33mmmmbz3x" "mmmmbz33mmmmbz33" "mmmmbzx3mmmmbzx3" "mmmmbzx3mmmmbzx3"
	"3333333333333333" "................" "33xmxxxxzZbB...." "jjjjjjjjjjjjjjjj"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.xx.bxx" "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "x.xx..gg......mm";
static const char two_byte_forms[] =
	"mmmmx.....x.xm.x" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xxxxmmmm"
	"JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

enum { REX_B = 1, REX_R = 4, REX_W = 8 };
enum { STACK_POINTER = 4, FRAME_POINTER = 5 };
enum { INSTRUCTION_SIZE_MAX = 15 };

/* The parts of an instruction, as the processor manuals name them. */
struct encoding {
	bool is_64_bit;
	bool has_operand_prefix, has_address_prefix;
	bool has_segment_prefix; /* one of those that the kernel's uprobes reject */
	uint8_t rex;
	unsigned map;	/* 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A */
	bool is_vector; /* it has a VEX or an EVEX prefix */
	uint8_t opcode;
	unsigned mod, reg, rm;
	bool has_no_base, has_sib;
	int64_t displacement, immediate;
};

static int64_t take_signed(struct cursor *in, size_t size)
{
	unsigned spare = 64 - 8 * size;

	return (int64_t)(cursor_uint(in, size) << spare) >> spare;
}

/* Returns the first byte that is no prefix. */
static uint8_t take_prefixes(struct cursor *in, struct encoding *parts)
{
	for (;;) {
		uint8_t byte = cursor_u8(in);

		if (parts->is_64_bit && (byte & 0xf0) == 0x40) {
			parts->rex = byte;
			continue;
		}
		if (byte == 0x66)
			parts->has_operand_prefix = true;
		else if (byte == 0x67)
			parts->has_address_prefix = true;
		else if ((byte & 0xe7) == 0x26)
			parts->has_segment_prefix = true;
		else if (byte != 0x64 && byte != 0x65 && byte != 0xf0 && byte != 0xf2 &&
			 byte != 0xf3)
			return byte;
		parts->rex = 0;
	}
}

/* Returns the form of what follows the opcode. */
static char take_opcode(struct cursor *in, struct encoding *parts)
{
	uint8_t first = take_prefixes(in, parts), next = cursor_left(in) ? *in->at : 0;

	parts->is_vector = (first == 0xc4 || first == 0xc5 || first == 0x62) &&
			   (parts->is_64_bit || next >= 0xc0);
	if (parts->is_vector) {
		parts->map = first == 0xc5 ? 1 : next & (first == 0xc4 ? 0x1f : 0x07);
		cursor_skip(in, first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3);
	} else if (first == 0x0f) {
		parts->map = next == 0x38 ? 2 : next == 0x3a ? 3 : 1;
		cursor_skip(in, parts->map > 1);
	} else {
		parts->opcode = first;
		return first == 0x8f && (next & 0x38) ? 'x' : one_byte_forms[first]; /* AMD's XOP */
	}
	parts->opcode = cursor_u8(in);
	char form = two_byte_forms[parts->opcode];

	if (parts->map == 1)
		return !parts->is_vector || form == 'B' || parts->opcode == 0x77 ? form : 'm';
	if (parts->map == 3)
		return 'B';
	return parts->map == 2 || parts->map == 5 || parts->map == 6 ? 'm' : 'x';
}

static void take_modrm(struct cursor *in, struct encoding *parts)
{
	uint8_t modrm = cursor_u8(in);

	parts->mod = modrm >> 6;
	parts->reg = modrm >> 3 & 7;
	parts->rm = modrm & 7;
	if (parts->mod == 3)
		return;
	parts->has_sib = parts->rm == 4;
	unsigned base = parts->has_sib ? cursor_u8(in) & 7 : parts->rm;

	parts->has_no_base = !parts->mod && base == 5;
	if (parts->mod || parts->has_no_base)
		parts->displacement = take_signed(in, parts->mod == 1 ? 1 : 4);
}

static size_t immediate_size(const struct encoding *parts, char form)
{
	size_t usual = parts->has_operand_prefix && !(parts->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
	case 'j':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
	case 'J':
		return usual;
	case 'v':
		return parts->rex & REX_W ? 8 : usual;
	case 'a':
		return parts->is_64_bit && !parts->has_address_prefix ? 8 : 4;
	case 'g':
		return parts->reg > 1 ? 0 : parts->opcode == 0xf6 ? 1 : usual;
	default:
		return 0;
	}
}

static enum instruction_kind kind_of(const struct encoding *parts, char form)
{
	uint8_t opcode = parts->opcode;

	if (parts->is_vector || parts->map > 1)
		return INSTRUCTION_PLAIN;
	if (parts->map)
		return form == 'J'			  ? INSTRUCTION_BRANCH
		       : opcode == 0x0b || opcode == 0xb9 ? INSTRUCTION_TRAP
		       : opcode == 0x1f			  ? INSTRUCTION_PADDING
							  : INSTRUCTION_PLAIN;
	if (opcode == 0xe8 || (opcode == 0xff && parts->reg == 2))
		return INSTRUCTION_CALL;
	if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && parts->reg == 4))
		return INSTRUCTION_JUMP;
	if (opcode == 0xff && (parts->reg == 3 || parts->reg == 5)) /* far calls and jumps */
		return INSTRUCTION_UNKNOWN;
	if (form == 'j' || (opcode == 0xc7 && parts->reg == 7)) /* the second is xbegin */
		return INSTRUCTION_BRANCH;
	if (opcode == 0xc2 || opcode == 0xc3)
		return INSTRUCTION_RETURN;
	if (opcode == 0x90 || opcode == 0xcc)
		return INSTRUCTION_PADDING;
	return opcode == 0xf4 ? INSTRUCTION_TRAP : INSTRUCTION_PLAIN;
}

static void describe_registers(const struct encoding *parts, struct instruction *out)
{
	int extension = parts->rex & REX_B ? 8 : 0;
	int reg = (int)parts->reg + (parts->rex & REX_R ? 8 : 0);
	int rm = parts->mod == 3 ? (int)parts->rm + extension : NO_REGISTER;
	uint8_t opcode = parts->opcode;

	if (parts->map || parts->is_vector) {
		if (parts->map == 1 && !parts->is_vector && (opcode & 0xf0) == 0x40) /* cmov */
			out->written_register = reg;
		return;
	}
	if (opcode == 0xff && out->kind == INSTRUCTION_JUMP)
		out->jump_register = rm;
	else if (opcode == 0x01 || opcode == 0x89) /* add and mov, to the r/m operand */
		out->written_register = rm;
	else if (opcode == 0x03 || opcode == 0x8b || opcode == 0x8d || opcode == 0x63)
		out->written_register = reg; /* add, mov, lea and movsxd */
	else if ((opcode & 0xf8) == 0x58)    /* pop */
		out->written_register = (opcode & 7) + extension;
	out->is_sum = opcode == 0x01 || opcode == 0x03;
	if (opcode == 0x87) /* xchg */
		out->switches_stack = reg == STACK_POINTER || rm == STACK_POINTER;
	else if ((opcode == 0x89 || opcode == 0x8b) && out->written_register == STACK_POINTER)
		out->switches_stack = reg != FRAME_POINTER && rm != FRAME_POINTER;
}

struct instruction decode_x86(struct bytes code, uint64_t address, bool is_64_bit)
{
	struct cursor in =
		cursor_of(bytes_of(code.data, MIN(code.size, INSTRUCTION_SIZE_MAX)), false);
	struct instruction out = { .jump_register = NO_REGISTER, .written_register = NO_REGISTER };
	struct encoding parts = { .is_64_bit = is_64_bit };
	char form = take_opcode(&in, &parts);

	if (strchr("mBZg", form))
		take_modrm(&in, &parts);
	size_t size = immediate_size(&parts, form);

	parts.immediate = size ? take_signed(&in, size) : 0;
	cursor_skip(&in, form == 'e' ? 3 : 0);
	/* 16-bit addresses and jumps are not decoded. */
	if (in.overrun || form == 'x' || (form == 'J' && size == 2) ||
	    (is_64_bit ? form == '3' : parts.has_address_prefix))
		return out;
	out.size = in.at - code.data;
	out.kind = kind_of(&parts, form);
	uint64_t next = address + out.size, mask = is_64_bit ? UINT64_MAX : UINT32_MAX;

	if (form == 'j' || form == 'J' || out.kind == INSTRUCTION_BRANCH)
		out.target = (next + parts.immediate) & mask;
	else if (parts.has_no_base)
		out.reference =
			((is_64_bit && !parts.has_sib ? next : 0) + parts.displacement) & mask;
	else if (form == 'a')
		out.reference = parts.immediate & mask;
	out.is_indexed = parts.has_no_base && parts.has_sib;
	out.is_refused_by_kernel = out.kind == INSTRUCTION_RETURN && parts.has_segment_prefix;
	describe_registers(&parts, &out);
	return out;
}
