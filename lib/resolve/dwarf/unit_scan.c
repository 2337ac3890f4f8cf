#include "resolve/dwarf/unit_scan.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/sort.h"
#include "symtab/elf.h"

/* The section with such a name, or its twin for split DWARF, that starts at `start` if given. */
static struct bytes find_section(Elf *elf, const char *name, const void *start)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *own = elf_section_name(elf, section, &header);
		const Elf_Data *data = strstr(own, name) ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && (!start || data->d_buf == start))
			return bytes_of(data->d_buf, data->d_size);
	}
	return bytes_of(NULL, 0);
}

struct raw_unit raw_unit_of(Dwarf_Die *root)
{
	struct raw_unit unit = { .root = dwarf_dieoffset(root) };
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(root->cu));
	struct cursor abbreviations = cursor_of(find_section(elf, "debug_abbrev", NULL), false);
	Dwarf_Off abbreviations_offset;
	Dwarf_Die unwanted;

	if (!elf || !dwarf_cu_die(root->cu, &unwanted, &unit.version, &abbreviations_offset,
				  &unit.address_size, &unit.offset_size, NULL, NULL))
		return (struct raw_unit){};
	cursor_skip(&abbreviations, abbreviations_offset);
	unit.abbreviations = cursor_rest(&abbreviations);
	unit.start = unit.root - dwarf_cuoffset(root);
	unit.section = find_section(elf, "debug_info", (const char *)root->addr - unit.root);
	unit.swap = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
	return unit;
}

enum { VARIABLE_SIZE = -1 };

static inline int size_of_form(const struct raw_unit *unit, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return unit->address_size;
	case DW_FORM_ref_addr:
		return unit->version == 2 ? unit->address_size : unit->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return unit->offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

/* Passes over a value of variable size. Returns it, if it is a number. */
static ALWAYS_INLINE uint64_t take_variable(const struct raw_unit *unit, struct cursor *in,
					    uint64_t form)
{
	while (UNLIKELY(form == DW_FORM_indirect))
		form = cursor_leb128(in, false);
	switch (form) {
	case DW_FORM_string:
		cursor_skip(in, strnlen((const char *)in->at, cursor_left(in)) + 1);
		return 0;
	case DW_FORM_block1:
		cursor_skip(in, cursor_u8(in));
		return 0;
	case DW_FORM_block2:
		cursor_skip(in, cursor_u16(in));
		return 0;
	case DW_FORM_block4:
		cursor_skip(in, cursor_u32(in));
		return 0;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(in, cursor_leb128(in, false));
		return 0;
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_leb128(in, false);
	default: /* Nothing can be read after a form that is unknown. */
		cursor_skip(in, size_of_form(unit, form));
		return 0;
	}
}

/* What a scan takes from a DIE. */
enum field { FIELD_IGNORED, FIELD_SIBLING, FIELD_START, FIELD_SIZE, FIELDS };

/* A value that is wanted or that varies in size, with the bytes of other values before it. */
struct step {
	uint32_t skipped;
	uint16_t form;
	int8_t size;
	uint8_t field;
};

/* How to get through the DIEs that have one abbreviation. */
struct plan {
	uint64_t code;
	uint32_t first_step, end_step;
	uint32_t skipped; /* after the last step */
	bool has_children;
	bool is_entered; /* its children are scanned */
	bool is_function;
	bool has_bounds; /* FIELD_START and FIELD_SIZE say where all of its code is */
};

struct plans {
	VEC(struct plan) all; /* sorted by code */
	VEC(struct step) steps;
};

static bool may_hold_functions(uint64_t tag, enum scan_depth depth)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       (depth == SCAN_EVERYTHING &&
		(tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
		 tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		 tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type));
}

static enum field field_of(uint64_t attribute, uint64_t form)
{
	if (attribute == DW_AT_sibling && form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata)
		return FIELD_SIBLING;
	if (attribute == DW_AT_low_pc && form == DW_FORM_addr)
		return FIELD_START;
	if (attribute == DW_AT_high_pc &&
	    (form == DW_FORM_data4 || form == DW_FORM_data8 || form == DW_FORM_udata))
		return FIELD_SIZE;
	return FIELD_IGNORED;
}

static void add_plan(struct plans *plans, const struct raw_unit *unit, enum scan_depth depth,
		     struct cursor *in, uint64_t code)
{
	uint64_t tag = cursor_leb128(in, false);
	struct plan plan = { .code = code,
			     .first_step = plans->steps.count,
			     .has_children = cursor_u8(in),
			     .is_entered = may_hold_functions(tag, depth) };
	unsigned fields = 0;

	for (;;) {
		uint64_t attribute = cursor_leb128(in, false), form = cursor_leb128(in, false);
		enum field field = field_of(attribute, form);
		int size = size_of_form(unit, form);

		if (!attribute && !form)
			break;
		if (form == DW_FORM_implicit_const)
			cursor_leb128(in, true);
		plan.is_function |= tag == DW_TAG_subprogram &&
				    (attribute == DW_AT_low_pc || attribute == DW_AT_ranges);
		fields |= 1 << field;
		if (!field && size != VARIABLE_SIZE) {
			plan.skipped += size;
			continue;
		}
		vec_push(&plans->steps, (struct step){ .skipped = plan.skipped,
						       .form = form,
						       .size = (int8_t)size,
						       .field = field });
		plan.skipped = 0;
	}
	plan.end_step = plans->steps.count;
	plan.has_bounds = (fields >> FIELD_START & 1) && (fields >> FIELD_SIZE & 1);
	vec_push(&plans->all, plan);
}

static void make_plans(struct plans *plans, const struct raw_unit *unit, enum scan_depth depth)
{
	struct cursor in = cursor_of(unit->abbreviations, false);

	/* Each growth would contend with the other jobs for the heap. */
	vec_reserve(&plans->all, 256);
	vec_reserve(&plans->steps, 512);
	for (uint64_t code; (code = cursor_leb128(&in, false));)
		add_plan(plans, unit, depth, &in, code);
	vec_sort_by_key(&plans->all);
}

static inline const struct plan *find_plan(const struct plans *plans, uint64_t code)
{
	/* Compilers number them from 1 without gaps. */
	if (LIKELY(code <= plans->all.count && plans->all.items[code - 1].code == code))
		return &plans->all.items[code - 1];
	size_t after = vec_upper_bound(&plans->all, code, code);

	return after && plans->all.items[after - 1].code == code ? &plans->all.items[after - 1]
								 : NULL;
}

static ALWAYS_INLINE void read_die(const struct raw_unit *unit, const struct plans *plans,
				   const struct plan *plan, struct cursor *in, uint64_t *values)
{
	values[FIELD_SIBLING] = 0;
	for (size_t i = plan->first_step; i < plan->end_step; i++) {
		struct step step = plans->steps.items[i];

		cursor_skip(in, step.skipped);
		values[step.field] = step.size == 4   ? cursor_u32(in)
				     : step.size == 8 ? cursor_u64(in)
				     : step.size == 2 ? cursor_u16(in)
				     : step.size == 1 ? cursor_u8(in)
						      : take_variable(unit, in, step.form);
	}
	cursor_skip(in, plan->skipped);
}

/* The CPU's own prefetching does not follow the jumps. Returns how far it has now fetched. */
static inline uint64_t prefetch_ahead(const uint8_t *section, uint64_t offset, uint64_t fetched)
{
	enum { CACHE_LINE = 64, DISTANCE = 2048 };

	for (fetched = MAX(fetched, offset); fetched < offset + DISTANCE; fetched += CACHE_LINE)
		PREFETCH(section, fetched);
	return fetched;
}

static void scan_dies(const struct raw_unit *unit, const struct plans *plans,
		      scanned_functions *out)
{
	struct cursor in = cursor_of(unit->section, unit->swap);
	const uint8_t *section = in.at;
	/* How many DIEs are open, and how many of those have children that are not scanned. */
	size_t nesting = 0, ignored = 0;
	uint64_t values[FIELDS] = {}, fetched = 0;

	cursor_skip(&in, unit->root);
	do {
		uint64_t offset = in.at - section, code = cursor_leb128(&in, false);

		fetched = prefetch_ahead(section, offset, fetched);
		if (!code) {
			nesting -= nesting > 0;
			ignored -= ignored > 0;
			continue;
		}
		const struct plan *plan = find_plan(plans, code);

		if (UNLIKELY(!plan))
			return;
		read_die(unit, plans, plan, &in, values);
		if (plan->is_function && !ignored && !in.overrun) {
			uint64_t start = values[FIELD_START], end = start + values[FIELD_SIZE];

			if (!plan->has_bounds)
				vec_push(out, (struct scanned_function){ .offset = offset });
			else if (start < end)
				vec_push(out, (struct scanned_function){ .offset = offset,
									 .start = start,
									 .end = end });
		}
		bool is_entered = !nesting || (plan->is_entered && !ignored);
		uint64_t sibling = unit->start + values[FIELD_SIBLING], here = in.at - section;

		if (!is_entered && sibling >= here) {
			cursor_skip(&in, sibling - here);
		} else if (plan->has_children) {
			nesting++;
			ignored += !is_entered;
		}
	} while (nesting && !in.overrun);
}

void scan_unit(const struct raw_unit *unit, enum scan_depth depth, scanned_functions *out)
{
	struct plans plans = {};

	make_plans(&plans, unit, depth);
	if (plans.all.count)
		scan_dies(unit, &plans, out);
	vec_release(&plans.all);
	vec_release(&plans.steps);
}
