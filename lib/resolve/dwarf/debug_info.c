#include "resolve/dwarf/debug_info.h"

#include <dwarf.h>
#include <pthread.h>

#include "base/cursor.h"
#include "base/sort.h"
#include "resolve/dwarf/line_table.h"
#include "resolve/dwarf/shared.h"

/* The depth of DIEs that is followed, which bounds the recursion on a damaged file. */
enum { NESTING_MAX = 512 };

/* Addresses that belong to an entry of some table. */
struct range {
	uint64_t start, end;
	uint32_t owner;
};

typedef VEC(struct range) ranges;

/* An inlined call. Those inside it follow it, up to `end`. */
struct call {
	Dwarf_Die die;
	uint32_t first_range, end_range, end;
};

struct function {
	Dwarf_Die die;
	uint32_t first_call, end_call;
	bool is_indexed;
};

struct unit {
	Dwarf_Die die;
	enum { NOT_INDEXED, TOP_LEVEL_INDEXED, ALL_INDEXED } depth;
	VEC(struct function) functions;
	ranges function_ranges;
	VEC(struct call) calls;
	ranges call_ranges;
	struct line_table *lines;
	bool is_go; /* known once `lines` is */
};

struct debug_info {
	struct finder *finder;
	struct dwarf_file *main;
	struct dwarf_shared *shared;
	struct line_sections line_sections;
	VEC(struct unit) units;
	ranges unit_ranges;
	bool has_complained;

	enum { LOADING, READABLE, UNREADABLE } state;
	struct error *error;	   /* of loading, until debug_info_finish() */
	struct error *index_error; /* the same, but the units before it are of use */
	pthread_t loader;	   /* has `main`, the units and the errors until it is joined */
	bool has_loader;	   /* which has yet to be joined */
	atomic_uint *loaders;
};

static void complain(struct debug_info *info, struct error *error)
{
	if (!info->has_complained)
		report_notice(finder_report(info->finder),
			      "cannot read the debug information of %s: %s",
			      dwarf_file_elf(info->main)->path, error->message);
	info->has_complained = true;
	error_destroy(error);
}

/* Adds the ranges of a DIE, except those of discarded code. */
static bool add_ranges(const struct debug_info *info, Dwarf_Die *die, uint32_t owner, ranges *out)
{
	size_t before = out->count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start >= dwarf_file_first_code(info->main) && start < end)
			vec_push(out, (struct range){ .start = start, .end = end, .owner = owner });
	return out->count > before;
}

static void index_units(struct debug_info *info)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	int result;

	/* Asking for the split DIE here would open every .dwo file. */
	while (!(result = dwarf_get_units(dwarf_file_handle(info->main), unit, &unit, NULL, NULL,
					  &die, NULL)))
		if (add_ranges(info, &die, info->units.count, &info->unit_ranges))
			vec_add(&info->units)->die = die;
	if (result < 0)
		info->index_error = error_new("%s", dwarf_errmsg(-1));
	vec_sort_by_key(&info->unit_ranges);
}

static void load(struct debug_info *info)
{
	info->error = dwarf_file_load(info->main);
	if (!info->error)
		index_units(info);
}

static void *run_loader(void *context)
{
	struct debug_info *info = context;

	load(info);
	--*info->loaders;
	return NULL;
}

static bool start_loader(struct debug_info *info)
{
	++*info->loaders;
	info->has_loader = !pthread_create(&info->loader, NULL, run_loader, info);
	if (!info->has_loader)
		--*info->loaders;
	return info->has_loader;
}

static void join_loader(struct debug_info *info)
{
	if (info->has_loader)
		pthread_join(info->loader, NULL);
	info->has_loader = false;
}

struct debug_info *debug_info_create(struct elf_file *file, struct finder *finder,
				     atomic_uint *loaders)
{
	struct debug_info *info = xcalloc(1, sizeof(*info));

	*info = (struct debug_info){ .finder = finder, .loaders = loaders };
	info->error = dwarf_file_prepare(file, &info->main);
	if (!info->error &&
	    !(loaders && dwarf_file_is_to_be_inflated(info->main) && start_loader(info)))
		load(info);
	return info;
}

bool debug_info_is_loading(const struct debug_info *info)
{
	return info->has_loader && *info->loaders;
}

bool debug_info_finish(struct debug_info *info)
{
	if (info->state != LOADING)
		return info->state == READABLE;
	join_loader(info);
	struct error *error =
		TAKE(info->error) ?: dwarf_shared_open(info->main, info->finder, &info->shared);

	info->state = error ? UNREADABLE : READABLE;
	if (error) {
		complain(info, error);
		return false;
	}
	if (info->index_error)
		complain(info, TAKE(info->index_error));
	info->line_sections = (struct line_sections){
		.line = dwarf_file_section(info->main, "line"),
		.line_str = dwarf_file_section(info->main, "line_str"),
		.str = dwarf_file_section(info->main, "str"),
		.swap = elf_file_is_big_endian(dwarf_file_elf(info->main)),
		.first_code = dwarf_file_first_code(info->main),
	};
	return true;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	join_loader(info);
	error_destroy(info->error);
	error_destroy(info->index_error);
	vec_each(unit, &info->units) {
		vec_release(&unit->functions);
		vec_release(&unit->function_ranges);
		vec_release(&unit->calls);
		vec_release(&unit->call_ranges);
		line_table_destroy(unit->lines);
	}
	vec_release(&info->units);
	vec_release(&info->unit_ranges);
	dwarf_file_close(info->main);
	dwarf_shared_close(info->shared);
	free(info);
}

/*
 * Ranges overlap where the linker folded functions. As with symbols, the first one listed counts.
 */
static const struct range *find_range(const ranges *sorted, uint64_t address)
{
	enum { OVERLAPS = 8 };
	size_t after = vec_upper_bound(sorted, start, address);

	for (size_t i = after; i-- && after - i <= OVERLAPS;) {
		if (address >= sorted->items[i].end)
			continue;
		while (i && sorted->items[i - 1].start == sorted->items[i].start &&
		       address < sorted->items[i - 1].end)
			i--;
		return &sorted->items[i];
	}
	return NULL;
}

static const char *text_of(const struct debug_info *info, const Dwarf_Die *die, unsigned attribute)
{
	return dwarf_shared_text(info->shared, *die, attribute);
}

static uint64_t number_of(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, attribute, &value), &number) ? otherwise : number;
}

/* Functions are nearly always in the unit or a namespace. Lambdas and methods may lie deeper. */
static void add_functions(const struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
			  int nesting)
{
	Dwarf_Die die;

	if (nesting > NESTING_MAX || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)) &&
		    add_ranges(info, &die, unit->functions.count, &unit->function_ranges))
			vec_add(&unit->functions)->die = die;
		if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
		    (unit->depth == ALL_INDEXED &&
		     (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
		      tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		      tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type)))
			add_functions(info, unit, &die, nesting + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* With split DWARF the unit is a skeleton, and its DIEs are in a .dwo or .dwp file. */
static bool open_unit(struct debug_info *info, struct unit *unit, Dwarf_Die *root)
{
	const char *split = text_of(info, &unit->die, DW_AT_dwo_name)
				    ?: text_of(info, &unit->die, DW_AT_GNU_dwo_name);

	*root = unit->die;
	if (!split)
		return true;
	AUTO_FREE char *path =
		split[0] == '/'
			? xstrdup(split)
			: xasprintf("%s/%s", text_of(info, &unit->die, DW_AT_comp_dir) ?: ".",
				    split);
	struct stat status;
	/* libdw opens whatever has that path, and a FIFO would block it. */
	bool can_open =
		stat(path, &status) ? dwarf_file_has_package(info->main) : S_ISREG(status.st_mode);

	if (can_open && !dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, root, NULL, NULL, NULL) &&
	    root->addr)
		return true;
	complain(
		info,
		error_new(
			"%s is missing or from another build%s", path,
			dwarf_file_has_package(info->main)
				? ", and libdw did not find it in the .dwp file (which needs elfutils 0.191)"
				: ""));
	return false;
}

static struct function *find_function(struct debug_info *info, struct unit *unit, uint64_t address)
{
	const struct range *range;
	Dwarf_Die root;

	while (!(range = find_range(&unit->function_ranges, address)) &&
	       unit->depth != ALL_INDEXED) {
		unit->depth++;
		unit->function_ranges.count = unit->functions.count = 0;
		if (open_unit(info, unit, &root))
			add_functions(info, unit, &root, 0);
		vec_sort_by_key(&unit->function_ranges);
	}
	return range ? &unit->functions.items[range->owner] : NULL;
}

bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *die)
{
	const struct range *range = find_range(&info->unit_ranges, address);
	const struct function *function =
		range ? find_function(info, &info->units.items[range->owner], address) : NULL;

	if (function)
		*die = function->die;
	return function;
}

static void add_calls(const struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
		      int nesting)
{
	Dwarf_Die die;

	if (nesting > NESTING_MAX || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		size_t index = unit->calls.count, first_range = unit->call_ranges.count;

		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block) {
			add_calls(info, unit, &die, nesting + 1);
		} else if (tag == DW_TAG_inlined_subroutine &&
			   add_ranges(info, &die, index, &unit->call_ranges)) {
			vec_push(&unit->calls,
				 (struct call){ .die = die,
						.first_range = first_range,
						.end_range = unit->call_ranges.count });
			add_calls(info, unit, &die, nesting + 1);
			unit->calls.items[index].end = unit->calls.count;
		}
	} while (!dwarf_siblingof(&die, &die));
}

static bool call_holds(const struct unit *unit, const struct call *call, uint64_t address)
{
	for (size_t i = call->first_range; i < call->end_range; i++)
		if (address >= unit->call_ranges.items[i].start &&
		    address < unit->call_ranges.items[i].end)
			return true;
	return false;
}

static struct line_table *lines_of(struct debug_info *info, struct unit *unit)
{
	if (!unit->lines) {
		unit->is_go = dwarf_srclang(&unit->die) == DW_LANG_Go;
		unit->lines = line_table_create(&info->line_sections,
						number_of(&unit->die, DW_AT_stmt_list, UINT64_MAX),
						text_of(info, &unit->die, DW_AT_comp_dir));
	}
	return unit->lines;
}

static uint32_t function_line(const struct unit *unit, Dwarf_Die *function)
{
	int line;

	return unit->is_go && !dwarf_decl_line(function, &line) ? line : 0;
}

/* Adds a frame for each inlined call at the address, outermost first, after that of its caller. */
static void add_inlined_frames(struct debug_info *info, struct unit *unit, uint64_t address,
			       bool lines, source_frames *out)
{
	struct function *function = find_function(info, unit, address);

	if (!function)
		return;
	if (!function->is_indexed) {
		function->first_call = unit->calls.count;
		add_calls(info, unit, &function->die, 0);
		function->end_call = unit->calls.count;
		function->is_indexed = true;
	}
	for (size_t i = function->first_call, end = function->end_call; i < end;) {
		struct call *call = &unit->calls.items[i];
		Dwarf_Die *die = &call->die;

		if (!call_holds(unit, call, address)) {
			i = call->end;
			continue;
		}
		if (lines) {
			vec_last(out).path = line_table_path(
				lines_of(info, unit), number_of(die, DW_AT_call_file, UINT64_MAX));
			vec_last(out).line = number_of(die, DW_AT_call_line, 0);
		}
		vec_add(out)->name = text_of(info, die, DW_AT_linkage_name)
					     ?: text_of(info, die, DW_AT_MIPS_linkage_name)
					     ?: text_of(info, die, DW_AT_name);
		vec_last(out).function_line = function_line(unit, die);
		end = call->end;
		i++;
	}
}

void debug_info_find(struct debug_info *info, uint64_t address, bool inlines, bool lines,
		     source_frames *out)
{
	const struct range *range = find_range(&info->unit_ranges, address);
	struct unit *unit = range ? &info->units.items[range->owner] : NULL;
	struct line_row row;

	out->count = 0;
	vec_add(out);
	if (unit && inlines)
		add_inlined_frames(info, unit, address, lines, out);
	if (unit && lines && line_table_find(lines_of(info, unit), address, &row)) {
		vec_last(out).path = line_table_path(unit->lines, row.file);
		vec_last(out).line = row.line;
	}
	struct function *holder = unit && unit->is_go ? find_function(info, unit, address) : NULL;

	if (holder)
		out->items[0].function_line = function_line(unit, &holder->die);
	for (size_t i = 0, j = out->count - 1; i < j; i++, j--) {
		struct source_frame outer = out->items[i];

		out->items[i] = out->items[j];
		out->items[j] = outer;
	}
}
