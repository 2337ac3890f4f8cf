#include "resolve/unwind/code.h"

#include <elf.h>

#include "base/cursor.h"
#include "symtab/instruction.h"

/* Reads from some distance after the position. Outside the file it yields zeros. */
static struct cursor read_at(struct code code, int64_t distance)
{
	struct cursor in = cursor_of(code.file, false);

	cursor_skip(&in, code.offset + distance);
	return in;
}

static uint32_t word_at(struct code code, int64_t distance)
{
	struct cursor in = read_at(code, distance);

	return cursor_u32(&in);
}

static bool has_bytes(struct code code, int64_t distance, struct bytes expected)
{
	struct cursor in = read_at(code, distance);

	return bytes_equal(cursor_bytes(&in, expected.size), expected);
}

#define HAS(code, distance, text) has_bytes(code, distance, bytes_of(text, sizeof(text) - 1))

#define X86_ENDBR "\xf3\x0f\x1e\xfa"

static bool is_x86(struct code code)
{
	return code.machine != EM_AARCH64;
}

bool code_precedes_i386_sigreturn(struct code code)
{
	return code.machine == EM_386 &&
	       (HAS(code, 1, "\x58\xb8\x77\x00\x00\x00\xcd\x80") || /* sigreturn */
		HAS(code, 1, "\xb8\xad\x00\x00\x00\xcd\x80"));	    /* rt_sigreturn */
}

bool code_starts_coroutine_exit(struct code code)
{
	if (code.machine == EM_386)
		return HAS(code, 0, "\x8d\x24\x9c"); /* lea (%esp,%ebx,4), %esp */
	/* "mov %rbx, %rsp; mov (%rsp), %rdi", or "xor %rdi, %rdi; call _exit" */
	return code.machine == EM_X86_64 &&
	       (HAS(code, 0, "\x48\x89\xdc\x48\x8b\x3c\x24") || HAS(code, 0, "\x48\x31\xff\xe8"));
}

/* The size of an x86 operand: its ModRM byte, and any SIB byte and displacement after that. */
static int x86_operand_size(uint8_t modrm, uint8_t sib)
{
	int mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	bool has_no_base = !mode && ((has_sib ? sib : modrm) & 7) == 5;

	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static bool x86_ends_call(struct code code)
{
	if (HAS(code, -4, "\xe8"))
		return true;
	for (int size = 1; size <= 6; size++) {
		uint32_t start = word_at(code, -size);

		if ((start & 0x38ff) == 0x10ff && /* call *OPERAND */
		    x86_operand_size(start >> 8, start >> 16) == size)
			return true;
	}
	return HAS(code, 0, "\x90\xe8") || /* a goroutine's root: nop; call */
	       HAS(code, 1, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"); /* rt_sigreturn */
}

static bool arm64_is_call(uint32_t instruction)
{
	return (instruction & 0xfc000000) == 0x94000000 || /* bl */
	       (instruction & 0xfefff000) == 0xd63f0000;   /* blr, with or without authentication */
}

static bool arm64_ends_call(struct code code)
{
	uint32_t last = word_at(code, -3), next = word_at(code, 1);
	bool is_goroutine_root = last == 0xaa0003e0 && arm64_is_call(next); /* mov x0, x0; bl */
	bool is_sigreturn = next == 0xd2801168;				    /* mov x8, #139 */

	return code.offset % 4 == 3 && (arm64_is_call(last) || is_goroutine_root || is_sigreturn);
}

bool code_ends_call(struct code code)
{
	return is_x86(code) ? x86_ends_call(code) : arm64_ends_call(code);
}

/* Whether an instruction that starts with these bytes loads rsp. It has no branches, for speed. */
static inline uint8_t x86_loads_sp(uint8_t rex, uint8_t opcode, uint8_t modrm)
{
	uint8_t from_operand = ((rex & 0xfc) == 0x48) & (opcode == 0x8b) & ((modrm & 0x38) == 0x20);
	uint8_t from_register =
		((rex & 0xfb) == 0x48) & (opcode == 0x89) & ((modrm & 0xc7) == 0xc4);
	uint8_t masks = (rex == 0x48) & (opcode == 0x83) & (modrm == 0xe4); /* and $MASK, %rsp */

	return from_operand | from_register | masks;
}

/* The size of the instruction that starts with these bytes if it loads rsp, or else 0. */
static size_t x86_64_sp_load_size(uint32_t start)
{
	uint8_t opcode = start >> 8;

	if (!x86_loads_sp(start, opcode, start >> 16))
		return 0;
	return 2 + x86_operand_size(start >> 16, start >> 24) + (opcode == 0x83);
}

/* Code that changes stacks is written by hand, and makes its call soon afterwards. */
enum { NEARBY = 256 };

/* Nearly always there is none, which this loop finds out with vector instructions. */
static bool x86_has_sp_load(const uint8_t *bytes)
{
	uint8_t found = 0;

	for (size_t i = 0; i < NEARBY; i++)
		found |= x86_loads_sp(bytes[i], bytes[i + 1], bytes[i + 2]);
	return found;
}

void code_prefetch(struct code code)
{
	for (size_t back = 0; back <= NEARBY; back += 64)
		PREFETCH(code.file.data, code.offset - back);
}

static size_t arm64_sp_load_size(uint32_t instruction)
{
	return (instruction & 0xfffffc1f) == 0x9100001f ? 4 : 0; /* mov sp, REGISTER */
}

static size_t sp_load_size(struct code code, uint32_t start)
{
	enum { REX_W = 0x48 };

	/* The 32-bit instructions are the same, without that prefix. */
	if (code.machine == EM_386)
		return (x86_64_sp_load_size(start << 8 | REX_W) ?: 1) - 1;
	return is_x86(code) ? x86_64_sp_load_size(start) : arm64_sp_load_size(start);
}

size_t code_distance_to_sp_load(struct code code)
{
	size_t step = is_x86(code) ? 1 : 4;

	if (code.offset >= code.file.size || code.file.size - code.offset < sizeof(uint32_t))
		return SIZE_MAX;
	if (code.machine == EM_X86_64 && code.offset >= NEARBY &&
	    !x86_has_sp_load(code.file.data + code.offset - NEARBY))
		return SIZE_MAX;
	for (size_t back = code.offset % step; back <= MIN(code.offset, NEARBY); back += step) {
		uint32_t start = load_u32(code.file.data + code.offset - back);
		size_t size = sp_load_size(code, start);

		if (size && size <= back)
			return back - size;
	}
	return SIZE_MAX;
}

bool code_ends_in_sp_load(struct code code, size_t size)
{
	if (!is_x86(code))
		return true;
	for (size_t at = 0; at < size;) {
		struct cursor in = read_at(code, (int64_t)at), start = in;
		struct instruction instruction =
			decode_x86(cursor_rest(&in), 0, code.machine == EM_X86_64);

		if (instruction.kind == INSTRUCTION_UNKNOWN)
			return true;
		at += instruction.size;
		if (at == size)
			return sp_load_size(code, cursor_u32(&start)) == instruction.size;
	}
	return false;
}

/* push %rbp; mov %rsp, %rbp */
static bool x86_has_prologue(struct code code, int64_t distance)
{
	return code.machine == EM_386 ? HAS(code, distance, "\x55\x89\xe5")
				      : HAS(code, distance, "\x55\x48\x89\xe5");
}

bool code_is_outside_frame(struct code code, unsigned *pushed)
{
	*pushed = x86_has_prologue(code, -1);
	return is_x86(code) && (*pushed || x86_has_prologue(code, 0) || HAS(code, 0, X86_ENDBR) ||
				HAS(code, -1, "\x5d\xc3") || /* pop %rbp; ret */
				HAS(code, -1, "\xc9\xc3"));  /* leave; ret */
}

bool code_starts_function(struct code code)
{
	return is_x86(code) && (HAS(code, 0, "\x55") || /* push %rbp */
				HAS(code, 0, X86_ENDBR));
}

/* What the instruction that starts here subtracts from rsp, if that is a constant. */
static uint32_t x86_sp_decrement(struct code code, int64_t distance)
{
	if (HAS(code, distance, "\x48\x81\xec")) /* sub $SIZE, %rsp */
		return word_at(code, distance + 3);
	if (HAS(code, distance, "\x48\x83\xec"))
		return (uint8_t)word_at(code, distance + 3);
	return HAS(code, distance, "\x48\x83\xc4\x80") ? 128 : 0; /* add $-128, %rsp */
}

bool code_find_size_of_locals(struct code code, uint32_t *size)
{
	enum { FUNCTION_SIZE_MAX = 32768, PROLOGUE_SIZE_MAX = 96, PAGE = 4096 };
	int64_t start = 0;

	if (code.machine != EM_X86_64 || code.offset + sizeof(uint32_t) > code.file.size)
		return false;
	for (uint32_t bytes = 0; bytes != 0xe58948;) { /* mov %rsp, %rbp */
		if ((uint64_t)-start >= MIN(code.offset, FUNCTION_SIZE_MAX))
			return false;
		bytes = load_u32(code.file.data + code.offset + --start) & 0xffffff;
		if ((bytes & 0xc7fffb) == 0xc42948 || /* sub REGISTER, %rsp */
		    (bytes & 0xc7fffb) == 0xc48948 || /* mov REGISTER, %rsp */
		    bytes == 0xe48348)		      /* and $MASK, %rsp */
			return false;
	}
	/* A large frame may be made a page at a time, so that each page is touched. */
	*size = 0;
	for (int64_t at = start; at < MIN(start + PROLOGUE_SIZE_MAX, 0) && *size % PAGE == 0; at++)
		*size += x86_sp_decrement(code, at);
	return true;
}

unsigned code_pushed_in_plt(struct code code, uint64_t within, bool has_header)
{
	int64_t start = -(int64_t)within;

	if (has_header && within < 32 && HAS(code, start, X86_ENDBR "\x41\x53")) /* mold's */
		return (within >= 6) + (within >= 12);
	if (has_header && within < 16 &&
	    (HAS(code, start, "\xff\x35") || HAS(code, start, "\xff\xb3")))
		return 1 + (within >= 6);
	/* A stub pushes its number, and jumps to the header. */
	return within % 16 >= 5 && HAS(code, -5, "\x68") &&
	       (HAS(code, 0, "\xe9") || HAS(code, 0, "\xf2\xe9"));
}
