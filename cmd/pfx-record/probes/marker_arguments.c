#include "marker_arguments.h"

#include <ctype.h>

#include "symtab/elf_symbols.h"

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

/*
 * "8+counter(%rip)" becomes a distance from the probe, whose address the kernel puts into %ip.
 * tracefs also has "@+OFFSET" for this, but many kernels, 5.10 among them, add that offset twice.
 */
static bool add_variable(const struct elf_file *file, uint64_t address, char *terms,
			 struct buffer *out)
{
	AUTO(symbol_table_release) struct symbol_table table = {};
	uint64_t target = 0;

	elf_add_symbols(file, SHT_SYMTAB, &table);
	elf_add_symbols(file, SHT_DYNSYM, &table);
	for (char *term; (term = strsep(&terms, "+"));) {
		const struct table_symbol *symbol = symbol_table_find_name(&table, term);

		if (!symbol && !isdigit((unsigned char)*term))
			return false;
		target += symbol ? symbol->start : strtoull(term, NULL, 0);
	}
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

/* The operand looks like "x0", "5", "[sp]" or "[sp, 12]". */
static bool add_arm64_operand(const char *operand, struct buffer *out)
{
	const char *comma = strchr(operand, ',');
	char *end;
	int64_t number = strtoll(comma ? comma + 1 + strspn(comma + 1, " #") : operand, &end, 0);

	if (operand[0] != '[' && *end)
		return add_arm64_register(operand, out);
	if (operand[0] != '[') {
		buffer_printf(out, "\\%ld", number);
		return true;
	}
	buffer_printf(out, "%+ld(", number);
	bool is_known = (!comma || *end == ']') && add_arm64_register(operand + 1, out);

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
					? add_arm64_operand(operand, &fetch)
					: add_x86_operand(file, address, operand, &fetch);

		if (is_known && type)
			fields_add(fields, name, type, "%s", buffer_string(&fetch));
		at += length;
	}
}
