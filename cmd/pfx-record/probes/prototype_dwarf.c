#include <dwarf.h>

#include "prototype.h"

enum type_class { CLASS_VOID, CLASS_INTEGER, CLASS_FLOAT, CLASS_STRUCT, CLASS_OTHER };

struct type {
	enum type_class class;
	const char *name; /* of an integer, as tracefs spells it */
	Dwarf_Word size;
	Dwarf_Die die; /* without typedefs and qualifiers */
};

/* Follows the calling convention as it assigns the parameters in order. */
struct assignment {
	struct program *program;
	uint64_t entry;
	bool is_go, is_32_bit;
	struct prototype prototype;
	unsigned floats, stack_offset;
};

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

static void classify_number(struct type *type, Dwarf_Word encoding)
{
	if (encoding == DW_ATE_float) {
		type->class = type->size <= 8 ? CLASS_FLOAT : CLASS_OTHER;
	} else if (encoding != DW_ATE_complex_float && encoding != DW_ATE_decimal_float) {
		type->name = integer_type(type->size, encoding == DW_ATE_signed ||
							      encoding == DW_ATE_signed_char);
		type->class = type->name ? CLASS_INTEGER : CLASS_OTHER;
	}
}

/* The type of a parameter, a member or a function's result. */
static struct type type_of(const struct assignment *assignment, Dwarf_Die *owner)
{
	struct type type = { .class = CLASS_OTHER };
	Dwarf_Attribute attribute;
	Dwarf_Die base;

	if (!dwarf_attr_integrate(owner, DW_AT_type, &attribute))
		return (struct type){ .class = CLASS_VOID };
	if (!dwarf_formref_die(&attribute, &type.die) || dwarf_peel_type(&type.die, &type.die))
		return type;
	type.size = number_of(&type.die, DW_AT_byte_size);
	switch (dwarf_tag(&type.die)) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_subroutine_type: /* Go's func values */
		type.class = CLASS_INTEGER;
		type.name = assignment->is_32_bit ? "x32" : "x64";
		type.size = program_word_size(assignment->program);
		break;
	case DW_TAG_enumeration_type:
		classify_number(
			&type,
			dwarf_formref_die(dwarf_attr(&type.die, DW_AT_type, &attribute), &base) &&
					!dwarf_peel_type(&base, &base)
				? number_of(&base, DW_AT_encoding)
				: DW_ATE_signed);
		break;
	case DW_TAG_base_type:
		classify_number(&type, number_of(&type.die, DW_AT_encoding));
		break;
	case DW_TAG_structure_type:
		type.class = CLASS_STRUCT;
		break;
	default:
		break;
	}
	return type;
}

static bool add_argument(struct assignment *assignment, struct prototype_argument argument)
{
	struct prototype *prototype = &assignment->prototype;

	if (prototype->count == ARGUMENTS_MAX)
		return false;
	prototype->arguments[prototype->count++] = argument;
	return true;
}

/* Compilers pass the arguments of a 32-bit program's static functions in registers if they like. */
static const char *register_on_entry(const struct assignment *assignment, Dwarf_Die *parameter)
{
	static const char *const names[] = { "ax", "cx", "dx" }; /* in DWARF's order */
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr(parameter, DW_AT_location, &location) ||
	    dwarf_getlocation_addr(&location, assignment->entry, &operations, &count, 1) != 1 ||
	    count != 1)
		return NULL;
	unsigned number = operations->atom - DW_OP_reg0;

	return number < COUNT_OF(names) ? names[number] : NULL;
}

/* The assign_ functions return false if the places of the later parameters cannot be told. */
static bool assign_32_bit(struct assignment *assignment, Dwarf_Die *parameter)
{
	struct type type = type_of(assignment, parameter);
	struct prototype_argument argument = { .type = type.name,
					       .in_register =
						       register_on_entry(assignment, parameter) };
	/* Go packs its arguments like a structure, and C gives each at least a word. */
	unsigned alignment = assignment->is_go && type.name ? MIN(type.size, 4) : 4;

	if (type.class != CLASS_INTEGER && type.class != CLASS_FLOAT)
		return false;
	argument.stack_offset = ALIGN_UP(assignment->stack_offset, alignment);
	if (!argument.in_register)
		assignment->stack_offset = argument.stack_offset + type.size;
	return type.class == CLASS_FLOAT || add_argument(assignment, argument);
}

/* Go passes each member of a structure, such as a string's address and length, by itself. */
static bool assign_64_bit(struct assignment *assignment, Dwarf_Die *owner, int depth)
{
	enum { FLOAT_REGISTERS = 8, DEPTH_MAX = 8 };
	struct type type = type_of(assignment, owner);
	Dwarf_Die member;

	if (type.class == CLASS_INTEGER)
		return add_argument(assignment, (struct prototype_argument){ .type = type.name });
	if (type.class == CLASS_FLOAT)
		return ++assignment->floats <= FLOAT_REGISTERS;
	if (type.class != CLASS_STRUCT || !assignment->is_go || depth == DEPTH_MAX)
		return false;
	for (int end = dwarf_child(&type.die, &member); !end;
	     end = dwarf_siblingof(&member, &member))
		if (!assign_64_bit(assignment, &member, depth + 1))
			return false;
	return true;
}

static bool assign(struct assignment *assignment, Dwarf_Die *parameter)
{
	bool is_x86 = program_file(assignment->program)->header.e_machine != EM_AARCH64;
	unsigned before = assignment->prototype.count;

	if (assignment->is_32_bit)
		return assign_32_bit(assignment, parameter);
	/* A Go value that does not fit in the registers goes on the stack as a whole. */
	if (assign_64_bit(assignment, parameter, 0) &&
	    !(assignment->is_go && is_x86 && assignment->prototype.count > GO_X86_REGISTERS))
		return true;
	assignment->prototype.count = before;
	return false;
}

static bool is_go_result(Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	bool flag;

	return !dwarf_formflag(
		       dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute),
		       &flag) &&
	       flag;
}

/* Assigns the parameters, or else Go's results, which DWARF lists among them. */
static struct prototype assign_all(struct assignment assignment, Dwarf_Die *function, bool results)
{
	Dwarf_Die child;

	for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_unspecified_parameters || tag == DW_TAG_GNU_formal_parameter_pack)
			return assignment.prototype;
		if (tag == DW_TAG_formal_parameter &&
		    (assignment.is_go && is_go_result(&child)) == results &&
		    !assign(&assignment, &child))
			return assignment.prototype;
	}
	assignment.prototype.has_all_arguments = true;
	return assignment.prototype;
}

static struct prototype go_prototype(struct assignment assignment, Dwarf_Die *function)
{
	struct prototype prototype = assign_all(assignment, function, false);

	prototype.result = assign_all(assignment, function, true).arguments[0].type;
	return prototype;
}

struct prototype prototype_from_dwarf(struct program *program, uint64_t entry)
{
	struct table_symbol symbol = program_function_at(program, entry);
	struct assignment assignment = {
		.program = program,
		.entry = entry,
		.is_go = program_is_go(program, entry),
		.is_32_bit = program_word_size(program) == 4,
	};
	struct prototype prototype = {};
	Dwarf_Die function;

	if (symbol.start != entry || !program_describe(program, entry, &function))
		return prototype;
	/*
	 * Go's generic functions have a hidden argument, and its assembler's have no description.
	 */
	if (assignment.is_go)
		return strchr(symbol.name, '[') || ends_with(symbol.name, ".abi0")
			       ? prototype
			       : go_prototype(assignment, &function);
	struct type result = type_of(&assignment, &function);
	/* An aggregate as the result may take the first argument's place for its address. */
	bool is_scalar = result.class != CLASS_STRUCT && result.class != CLASS_OTHER;

	/* In a clone such as f.isra.0, the compiler has changed the parameters. */
	if (is_scalar && !strchr(symbol.name, '.'))
		prototype = assign_all(assignment, &function, false);
	/* The DWARF of assembly code has no types at all, which does not mean "void f(void)". */
	if (dwarf_srclang(dwarf_diecu(&function, &(Dwarf_Die){}, NULL, NULL)) ==
	    DW_LANG_Mips_Assembler)
		return (struct prototype){};
	prototype.result = result.name;
	prototype.has_no_result = result.class == CLASS_VOID || result.class == CLASS_FLOAT;
	return prototype;
}
