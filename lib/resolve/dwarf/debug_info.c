#include "resolve/dwarf/debug_info.h"

#include <dwarf.h>

#include "base/sort.h"
#include "resolve/dwarf/line_table.h"
#include "resolve/dwarf/package.h"
#include "resolve/dwarf/ranges.h"
#include "resolve/dwarf/relocate.h"
#include "resolve/dwarf/shared.h"
#include "resolve/dwarf/unit_scan.h"

/* The depth of DIEs that is followed, which bounds the recursion on a damaged file. */
enum { NESTING_MAX = 512 };

/* The calls that were inlined straight into a function, or into another such call. */
struct inlined_calls {
	uint32_t first, end; /* of their ranges, in the unit's `call_ranges` */
	bool is_indexed;
};

struct call {
	Dwarf_Die die;
	struct inlined_calls inner;
};

struct function {
	uint64_t offset; /* of its DIE */
	struct inlined_calls inner;
};

struct unit {
	Dwarf_Die die;
	Dwarf *dwarf; /* that has its DIEs; NULL before they are needed, or if they are missing */
	struct raw_unit raw;

	enum scan_depth depth; /* of the last scan that was started */
	struct job scanning;   /* has `scanned` until it is done */
	scanned_functions scanned;
	VEC(struct function) functions;
	code_ranges outer_ranges, all_ranges; /* of the functions of each scan */
	VEC(struct call) calls;
	code_ranges call_ranges;

	struct line_table *lines;
	bool is_indexing_lines; /* the next job has been started */
	struct job line_indexing;
	bool is_go; /* known once `lines` is */
};

/* Most units are never needed, and so get no more than this. */
struct unit_entry {
	Dwarf_Die die;
	struct unit *unit; /* or NULL */
	bool is_listed;	   /* its ranges are those of .debug_aranges */
};

struct debug_info {
	struct finder *finder;
	struct job_pool *pool;
	const char *recorded_path;
	struct dwarf_file *main;
	struct dwarf_shared *shared;
	struct dwarf_package *package; /* or NULL */
	bool has_sought_package;
	struct map module_functions; /* see relocate.h */
	struct line_sections line_sections;
	VEC(struct unit_entry) units;
	code_ranges unit_ranges;
	code_ranges own_ranges; /* from the DIEs of the listed units, once they are needed */
	bool has_own_ranges;
	VEC(struct source_query) announced; /* those that had to wait */
	bool has_complained;

	enum { LOADING, READABLE, UNREADABLE } state;
	struct error *error;	   /* of loading, until finish_loading() */
	struct error *index_error; /* the same, but the units before it are of use */
	struct job loading;	   /* has `main`, the units and the errors until it is done */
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

static void index_units(struct debug_info *info)
{
	struct cursor aranges = cursor_of(dwarf_file_section(info->main, "aranges"),
					  elf_file_is_big_endian(dwarf_file_elf(info->main)));
	struct unit_aranges listed;
	bool has_listed = aranges_next_unit(&aranges, &listed);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	int result;

	/* Asking for the split DIE here would open every .dwo file. */
	while (!(result = dwarf_get_units(dwarf_file_handle(info->main), unit, &unit, NULL, NULL,
					  &die, NULL))) {
		/* A linker keeps the two sections in the same order. */
		bool is_listed =
			has_listed && listed.unit == dwarf_dieoffset(&die) - dwarf_cuoffset(&die);

		if (is_listed) {
			add_listed_ranges(info->main, listed, info->units.count,
					  &info->unit_ranges);
			has_listed = aranges_next_unit(&aranges, &listed);
		}
		if (is_listed ||
		    add_die_ranges(info->main, &die, info->units.count, &info->unit_ranges))
			vec_push(&info->units,
				 (struct unit_entry){ .die = die, .is_listed = is_listed });
	}
	if (result < 0)
		info->index_error = error_new("%s", dwarf_errmsg(-1));
	vec_sort_by_key(&info->unit_ranges);
}

static void load(void *context)
{
	struct debug_info *info = context;

	info->error = dwarf_file_load(info->main, info->pool);
	if (!info->error)
		index_units(info);
}

struct debug_info *debug_info_create(struct elf_file *file, const char *recorded_path,
				     struct finder *finder, struct job_pool *pool, bool with_lines)
{
	struct debug_info *info = xcalloc(1, sizeof(*info));

	*info = (struct debug_info){ .finder = finder,
				     .pool = pool,
				     .recorded_path = recorded_path,
				     .main = dwarf_file_prepare(file, with_lines) };
	job_start(&info->loading, dwarf_file_can_load_apart(info->main) ? pool : NULL, load, info);
	return info;
}

static bool finish_loading(struct debug_info *info)
{
	if (info->state != LOADING)
		return info->state == READABLE;
	job_finish(&info->loading);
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

static void unit_destroy(struct unit *unit)
{
	if (!unit)
		return;
	job_finish(&unit->scanning);
	job_finish(&unit->line_indexing);
	vec_release(&unit->scanned);
	vec_release(&unit->functions);
	vec_release(&unit->outer_ranges);
	vec_release(&unit->all_ranges);
	vec_release(&unit->calls);
	vec_release(&unit->call_ranges);
	line_table_destroy(unit->lines);
	free(unit);
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	job_finish(&info->loading);
	error_destroy(info->error);
	error_destroy(info->index_error);
	vec_each(entry, &info->units)
		unit_destroy(entry->unit);
	vec_release(&info->announced);
	vec_release(&info->units);
	vec_release(&info->unit_ranges);
	vec_release(&info->own_ranges);
	map_release(&info->module_functions);
	dwarf_package_close(info->package);
	dwarf_file_close(info->main);
	dwarf_shared_close(info->shared);
	free(info);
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

static bool take_package(void *context, const char *path)
{
	struct debug_info *info = context;

	info->package = dwarf_package_open(info->main, path);
	return info->package;
}

static struct dwarf_package *package_of(struct debug_info *info)
{
	if (info->has_sought_package)
		return info->package;
	AUTO_FREE char *real = realpath(dwarf_file_elf(info->main)->path, NULL);

	info->has_sought_package = true;
	if (!real || !finder_try(info->finder, take_package, info, "%s.dwp", real))
		finder_try(info->finder, take_package, info, "%s.dwp", info->recorded_path);
	return info->package;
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
	if (!stat(path, &status) && S_ISREG(status.st_mode) &&
	    !dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, root, NULL, NULL, NULL) && root->addr)
		return true;
	if (package_of(info) && dwarf_package_find_unit(info->package, &unit->die, root))
		return true;
	complain(info, error_new("%s is missing or from another build, and no .dwp package has it",
				 path));
	return false;
}

/* A debug file has the headers of these sections too. */
static bool is_in_plt(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = elf_section_name(file->elf, section, &header);

		for (size_t i = 0; address - header.sh_addr < header.sh_size && elf_plt_sections[i];
		     i++)
			if (!strcmp(name, elf_plt_sections[i]))
				return true;
	}
	return false;
}

/*
 * A list in .debug_aranges may be incomplete, so an address that is in none is looked for in the
 * DIEs. That is slow the first time, and a PLT stub, the usual such address, is in no unit at all.
 */
static const struct code_range *find_unit_range(struct debug_info *info, uint64_t address)
{
	const struct code_range *range = find_range(&info->unit_ranges, address);

	if (!range && !info->has_own_ranges && !is_in_plt(dwarf_file_elf(info->main), address)) {
		for (size_t i = 0; i < info->units.count; i++)
			if (info->units.items[i].is_listed)
				add_die_ranges(info->main, &info->units.items[i].die, i,
					       &info->own_ranges);
		vec_sort_by_key(&info->own_ranges);
		info->has_own_ranges = true;
	}
	return range ?: find_range(&info->own_ranges, address);
}

static struct unit *find_unit(struct debug_info *info, uint64_t address)
{
	const struct code_range *range =
		finish_loading(info) ? find_unit_range(info, address) : NULL;

	if (!range)
		return NULL;
	struct unit_entry *entry = &info->units.items[range->owner];

	if (!entry->unit) {
		entry->unit = xcalloc(1, sizeof(*entry->unit));
		entry->unit->die = entry->die;
	}
	return entry->unit;
}

static void scan(void *context)
{
	struct unit *unit = context;

	scan_unit(&unit->raw, unit->depth, &unit->scanned);
}

/* Takes the functions from a scan that is done. */
static void adopt_scan(const struct debug_info *info, struct unit *unit)
{
	code_ranges *out = unit->depth == SCAN_EVERYTHING ? &unit->all_ranges : &unit->outer_ranges;

	vec_each(found, &unit->scanned) {
		struct code_range range = { .start = found->start,
					    .end = found->end,
					    .owner = unit->functions.count };
		Dwarf_Die die;

		if (found->end ? add_range(info->main, range, out)
			       : dwarf_offdie(unit->dwarf, found->offset, &die) &&
					 add_die_ranges(info->main, &die, range.owner, out))
			vec_add(&unit->functions)->offset = found->offset;
	}
	vec_sort_by_key(out);
	vec_release(&unit->scanned);
}

/* The answer does not depend on whether another address has needed the deeper scan. */
static const struct code_range *find_function_range(const struct unit *unit, uint64_t address)
{
	return find_range(&unit->outer_ranges, address) ?: find_range(&unit->all_ranges, address);
}

/* Scans as deep as the address needs. False if a scan is still under way, and this is to repeat. */
static bool advance_scan(struct debug_info *info, struct unit *unit, uint64_t address)
{
	Dwarf_Die root;

	if (!unit->depth && open_unit(info, unit, &root)) {
		unit->dwarf = dwarf_cu_getdwarf(root.cu);
		unit->raw = raw_unit_of(&root);
	}
	while (!find_function_range(unit, address)) {
		if (!job_is_done(&unit->scanning))
			return false;
		if (unit->scanned.count) {
			adopt_scan(info, unit);
		} else if (unit->depth != SCAN_EVERYTHING) {
			unit->depth++;
			job_start(&unit->scanning, info->pool, scan, unit);
		} else {
			break;
		}
	}
	return true;
}

static struct function *find_function(struct debug_info *info, struct unit *unit, uint64_t address,
				      Dwarf_Die *die)
{
	while (!advance_scan(info, unit, address))
		job_finish(&unit->scanning);
	const struct code_range *range = find_function_range(unit, address);
	struct function *function = range ? &unit->functions.items[range->owner] : NULL;

	return function && dwarf_offdie(unit->dwarf, function->offset, die) ? function : NULL;
}

uint64_t debug_info_module_address(struct debug_info *info, const char *function, uint64_t within)
{
	const struct elf_file *file = dwarf_file_elf(info->main);

	if (!info->module_functions.count)
		relocated_functions_list(file, &info->module_functions);
	return relocated_address(file, &info->module_functions, function, within);
}

bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *die)
{
	struct unit *unit = find_unit(info, address);

	return unit && find_function(info, unit, address, die);
}

static void add_calls(const struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
		      int nesting)
{
	Dwarf_Die die;

	if (nesting > NESTING_MAX || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block)
			add_calls(info, unit, &die, nesting + 1);
		else if (tag == DW_TAG_inlined_subroutine &&
			 add_die_ranges(info->main, &die, unit->calls.count, &unit->call_ranges))
			vec_push(&unit->calls, (struct call){ .die = die });
	} while (!dwarf_siblingof(&die, &die));
}

static struct inlined_calls index_calls(const struct debug_info *info, struct unit *unit,
					Dwarf_Die parent)
{
	uint32_t first = unit->call_ranges.count;

	add_calls(info, unit, &parent, 0);
	return (struct inlined_calls){ .first = first,
				       .end = unit->call_ranges.count,
				       .is_indexed = true };
}

/* The one of these calls that holds an address, with its own calls indexed; or NULL. */
static struct call *find_call(const struct debug_info *info, struct unit *unit,
			      struct inlined_calls calls, uint64_t address)
{
	for (size_t i = calls.first; i < calls.end; i++) {
		struct code_range range = unit->call_ranges.items[i];

		if (address - range.start >= range.end - range.start)
			continue;
		if (!unit->calls.items[range.owner].inner.is_indexed) {
			/* This moves the calls. */
			struct inlined_calls inner =
				index_calls(info, unit, unit->calls.items[range.owner].die);

			unit->calls.items[range.owner].inner = inner;
		}
		return &unit->calls.items[range.owner];
	}
	return NULL;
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

static void index_lines(void *context)
{
	line_table_index(context);
}

static void start_indexing_lines(struct debug_info *info, struct unit *unit)
{
	if (!unit->is_indexing_lines)
		job_start(&unit->line_indexing, info->pool, index_lines, lines_of(info, unit));
	unit->is_indexing_lines = true;
}

/* Returns whether they are all done. */
static bool start_jobs(struct debug_info *info, struct source_query query)
{
	struct unit *unit = find_unit(info, query.address);

	if (!unit)
		return true;
	bool has_functions = !query.inlines || advance_scan(info, unit, query.address);

	if (query.lines)
		start_indexing_lines(info, unit);
	return has_functions && job_is_done(&unit->line_indexing);
}

bool debug_info_prepare(struct debug_info *info, struct source_query query)
{
	bool is_ready = job_is_done(&info->loading) && start_jobs(info, query);

	if (!is_ready)
		vec_push(&info->announced, query);
	return is_ready;
}

/*
 * Some jobs can start only when another is done: a scan after the inflating, and a deeper scan
 * after that. This starts them for all queries at once, so that they run side by side.
 */
static void start_later_jobs(struct debug_info *info)
{
	vec_each(query, &info->announced)
		start_jobs(info, *query);
	vec_each(query, &info->announced) {
		struct unit *unit = find_unit(info, query->address);

		if (unit && unit->depth == SCAN_NAMESPACES)
			job_finish(&unit->scanning);
		start_jobs(info, *query);
	}
	info->announced.count = 0;
}

static bool find_line(struct debug_info *info, struct unit *unit, uint64_t address,
		      struct line_row *row)
{
	start_indexing_lines(info, unit);
	job_finish(&unit->line_indexing);
	return line_table_find(unit->lines, address, row);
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
	Dwarf_Die holder;
	struct function *function = find_function(info, unit, address, &holder);

	if (!function)
		return;
	if (!function->inner.is_indexed)
		function->inner = index_calls(info, unit, holder);
	for (struct call *call = find_call(info, unit, function->inner, address);
	     call && out->count <= NESTING_MAX;
	     call = find_call(info, unit, call->inner, address)) {
		Dwarf_Die *die = &call->die;

		if (lines) {
			vec_last(out).path = line_table_path(
				lines_of(info, unit), number_of(die, DW_AT_call_file, UINT64_MAX));
			vec_last(out).line = number_of(die, DW_AT_call_line, 0);
		}
		vec_add(out)->name = text_of(info, die, DW_AT_linkage_name)
					     ?: text_of(info, die, DW_AT_MIPS_linkage_name)
					     ?: text_of(info, die, DW_AT_name);
		vec_last(out).function_line = function_line(unit, die);
	}
}

void debug_info_find(struct debug_info *info, struct source_query query, source_frames *out)
{
	uint64_t address = query.address;
	struct unit *unit = find_unit(info, address);
	struct line_row row;
	Dwarf_Die holder;

	/* A query that can be answered at once must not wait for the others. */
	if (!start_jobs(info, query) || !job_pool_is_busy(info->pool))
		start_later_jobs(info);
	out->count = 0;
	vec_add(out);
	if (unit && query.inlines)
		add_inlined_frames(info, unit, address, query.lines, out);
	if (unit && query.lines && find_line(info, unit, address, &row)) {
		vec_last(out).path = line_table_path(unit->lines, row.file);
		vec_last(out).line = row.line;
	}
	if (unit && unit->is_go && find_function(info, unit, address, &holder))
		out->items[0].function_line = function_line(unit, &holder);
	for (size_t i = 0, j = out->count - 1; i < j; i++, j--) {
		struct source_frame outer = out->items[i];

		out->items[i] = out->items[j];
		out->items[j] = outer;
	}
}
