#include "marker_arguments.h"

#include <ctype.h>

#include "symtab/elf_symbols.h"
#include "symtab/instruction.h"

/* tracefs has one name for all the widths of an x86 register: "ax" for %rax, %eax and %al. */
static bool add_x86_register(const char *name, struct buffer *out)
{
	static const char *const names[] = { "ax", "bx", "cx", "dx", "si", "di", "bp", "sp" };

	if (name[0] == 'r' && isdigit((unsigned char)name[1])) {
		buffer_printf(out, "%%r%lu", strtoul(name + 1, NULL, 10));
		return true;
	}
	name += name[0] == 'r' || name[0] == 'e';
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (starts_with(name, names[i]) ||
		    (i < 4 && name[0] == names[i][0] && name[1] == 'l')) {
			buffer_printf(out, "%%%s", names[i]);
			return true;
		}
	}
	return false;
}

/* The address that a sum of symbols and numbers, such as "8+counter", stands for. */
static bool evaluate_sum(const struct elf_file *file, char *terms, uint64_t *sum)
{
	AUTO(symbol_table_release) struct symbol_table table = {};

	elf_add_symbols(file, SHT_SYMTAB, &table);
	elf_add_symbols(file, SHT_DYNSYM, &table);
	*sum = 0;
	for (char *term; (term = strsep(&terms, "+"));) {
		const struct table_symbol *symbol = symbol_table_find_name(&table, term);

		if (!symbol && !isdigit((unsigned char)*term))
			return false;
		*sum += symbol ? symbol->start : strtoull(term, NULL, 0);
	}
	return true;
}

/*
 * "8+counter(%rip)" becomes a distance from the probe, whose address the kernel puts into %ip.
 * tracefs also has "@+OFFSET" for this, but many kernels, 5.10 among them, add that offset twice.
 */
static bool add_variable(const struct elf_file *file, uint64_t address, char *terms,
			 struct buffer *out)
{
	uint64_t target;

	if (!evaluate_sum(file, terms, &target))
		return false;
	buffer_printf(out, "%+ld(%%ip)", (int64_t)(target - address));
	return true;
}

static bool add_x86_operand(const struct elf_file *file, uint64_t address, char *operand,
			    struct buffer *out)
{
	char *base = strchr(operand, '('), *end;

	if (operand[0] == '%')
		return add_x86_register(operand + 1, out);
	int64_t number = strtoll(operand + (operand[0] == '$'), &end, 0);

	if (operand[0] == '$') {
		buffer_printf(out, "\\%ld", number);
		return !*end;
	}
	if (!base || base[1] != '%' || strchr(base, ',')) /* tracefs cannot scale an index */
		return false;
	*base = '\0';
	if (starts_with(base + 1, "%rip"))
		return add_variable(file, address, operand, out);
	buffer_printf(out, "%+ld(", number);
	bool is_known = end == base && add_x86_register(base + 2, out);

	buffer_add_char(out, ')');
	return is_known;
}

static bool add_arm64_register(const char *name, struct buffer *out)
{
	if (starts_with(name, "sp"))
		buffer_add_string(out, "%sp");
	else if (strchr("xw", name[0]) && name[0] && isdigit((unsigned char)name[1]))
		buffer_printf(out, "%%x%lu", strtoul(name + 1, NULL, 10));
	else
		return false;
	return true;
}

/* The offset that a load, a store or an addition applies to a register, or else -1. */
static int arm64_offset_from(uint32_t word, unsigned base)
{
	bool is_quadword = (word & 0x04800000) == 0x04800000;
	int immediate = (int)(word >> 10 & 0xfff);

	if ((word >> 5 & 31) != base)
		return -1;
	if ((word & 0x3b000000) == 0x39000000) /* ldr or str, with an offset that is scaled */
		return immediate << (is_quadword ? 4 : word >> 30);
	return (word & 0xffc00000) == 0x91000000 ? immediate : -1; /* add */
}

static bool arm64_may_write(uint32_t word, unsigned number)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000;

	return (word & 31) == number || (is_pair && (word >> 10 & 31) == number);
}

/*
 * gcc reaches most variables through a label that is not in the symbol table. But a register that
 * holds the label's page serves only that label, so any other use of it shows the offset. This
 * looks for one in the code that runs straight to the marker (step -4) or on from it (step 4).
 */
static int find_offset_in_page(const struct elf_file *file, uint64_t address, unsigned base,
			       int step)
{
	enum { DISTANCE_MAX = 256 }; /* instructions */
	struct bytes all = elf_file_bytes(file);
	uint64_t at;

	for (int i = 0; i < DISTANCE_MAX; i++) {
		address += step;
		if (!elf_file_offset(file, address, &at) || at + 4 > all.size)
			break;
		enum instruction_kind kind = decode_arm64(bytes_of(all.data + at, 4), address).kind;

		if (kind == INSTRUCTION_PADDING || kind == INSTRUCTION_BRANCH)
			continue;
		uint32_t word = load_u32(all.data + at);
		bool writes = arm64_may_write(word, base);
		int offset = arm64_offset_from(word, base);

		if (kind != INSTRUCTION_PLAIN || (writes && step < 0))
			break;
		if (offset >= 0 || writes)
			return offset;
	}
	return -1;
}

/* The value of ":lo12:TERMS", which is a variable's offset in the page that `base` points to. */
static bool evaluate_low_bits(const struct elf_file *file, uint64_t address, unsigned base,
			      char *terms, int64_t *offset)
{
	uint64_t target;

	if (evaluate_sum(file, terms, &target))
		*offset = (int64_t)(target & 0xfff);
	else if ((*offset = find_offset_in_page(file, address, base, -4)) < 0)
		*offset = find_offset_in_page(file, address, base, 4);
	return *offset >= 0;
}

/* The operand looks like "x0", "5", "[sp]", "[sp, 12]" or "[x1, #:lo12:counter]". */
static bool add_arm64_operand(const struct elf_file *file, uint64_t address, char *operand,
			      struct buffer *out)
{
	char *comma = strchr(operand, ','), *end;
	char *offset = comma ? comma + 1 + strspn(comma + 1, " #") : operand;
	int64_t number = strtoll(offset, &end, 0);

	if (operand[0] != '[' && *end)
		return add_arm64_register(operand, out);
	if (operand[0] != '[') {
		buffer_printf(out, "\\%ld", number);
		return true;
	}
	bool is_known = !comma || *end == ']';

	if (starts_with(offset, ":lo12:")) {
		offset[strcspn(offset, "]")] = '\0';
		is_known = evaluate_low_bits(file, address, strtoul(operand + 2, NULL, 10),
					     offset + strlen(":lo12:"), &number);
	}
	buffer_printf(out, "%+ld(", number);
	is_known = is_known && add_arm64_register(operand + 1, out);
	buffer_add_char(out, ')');
	return is_known;
}

void marker_add_fields(const struct elf_file *file, uint64_t address, const char *arguments,
		       probe_fields *fields)
{
	int number = 0;

	for (const char *at = arguments; *(at += strspn(at, " "));) {
		size_t length = strcspn(at, " [");

		length += at[length] == '[' ? strcspn(at + length, "]") + !!strchr(at + length, ']')
					    : 0;
		AUTO_FREE char *argument = bytes_dup(bytes_of(at, length));
		char *sign = strchr(argument, '@'), *operand = sign ? sign + 1 : argument;
		/* The size is negative if the argument is signed. */
		long size = sign ? strtol(argument, NULL, 10)
				 : (long)gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
		const char *type = size > -9 ? integer_type(labs(size), size < 0) : NULL;
		AUTO_FREE char *name = xasprintf("arg%d", ++number);
		AUTO(buffer_release) struct buffer fetch = {};
		bool is_known = file->header.e_machine == EM_AARCH64
					? add_arm64_operand(file, address, operand, &fetch)
					: add_x86_operand(file, address, operand, &fetch);

		if (is_known && type)
			fields_add(fields, name, type, "%s", buffer_string(&fetch));
		at += length;
	}
}
