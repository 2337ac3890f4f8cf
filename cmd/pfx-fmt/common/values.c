#include "values.h"

#include "event/registers.h"

void add_time_of_day(struct buffer *out, uint64_t wall, bool nanoseconds)
{
	enum { ROOM = 32 };
	/* The samples of one second come together, and the conversion is slow. */
	static _Thread_local struct {
		time_t seconds;
		char text[ROOM];
	} last = { -1 };
	time_t seconds = (time_t)(wall / NS_PER_SECOND);
	struct tm local;

	if (seconds != last.seconds && localtime_r(&seconds, &local)) {
		last.seconds = seconds;
		strftime(last.text, ROOM, "%F %T.", &local);
	}
	buffer_add_string(out, last.text);
	text_add_zero_padded(out, wall % NS_PER_SECOND / (nanoseconds ? 1 : 1000),
			     nanoseconds ? 9 : 6);
}

void add_symbol(struct buffer *out, const struct printer *printer, const struct frame *frame,
		field_set fields)
{
	const struct symbol *symbol = site_symbol(printer->catalog, frame->site);

	if (frame->name || !printer->options->chains.unknown_as_address)
		buffer_add_string(out, frame->name ?: "[unknown]");
	else
		buffer_printf(out, "[%#lx]",
			      frame->site->module ? frame->site->offset : frame->location->address);
	if (frame->name && symbol && (fields & F(SYMOFF))) {
		buffer_add_char(out, '+');
		add_address(out, frame->site->offset - symbol->start);
	}
}

void add_module(struct buffer *out, const struct printer *printer, const struct site *site,
		field_set fields)
{
	const struct module *module = site_module(printer->catalog, site);
	/* Names from kallsyms or a JIT map come with no file to have an offset in. */
	bool has_offset =
		module && (fields & F(DSOFF)) &&
		!(site->symbol && (module_is_kernel(module) || module->kind == MODULE_JIT));

	buffer_add_string(out, " (");
	buffer_add_string(out, !module						    ? "[unknown]"
			       : has_offset && module->kind == MODULE_KERNEL_MODULE ? module->path
										    : module->name);
	if (has_offset) {
		buffer_add_char(out, '+');
		add_address(out, site->offset);
	}
	buffer_add_char(out, ')');
}

void add_source_line(struct buffer *out, const struct printer *printer, const struct frame *frame)
{
	if (frame->line.file) {
		buffer_add_string(out, printer_file(printer, catalog_string(printer->catalog,
									    frame->line.file)));
		buffer_add_char(out, ':');
		text_add_unsigned(out, frame->line.number, 0);
		return;
	}
	AUTO_FREE char *name = module_short_name(site_module(printer->catalog, frame->site));

	buffer_add_string(out, name);
	buffer_printf(out, "[%lx]", frame->site->linked_address);
}

void add_misc(struct buffer *out, uint16_t misc, enum sideband_kind kind)
{
	static const char *const modes[] = { "", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg" };
	bool is_switch = kind == SIDEBAND_SWITCH || kind == SIDEBAND_SWITCH_CPU;

	buffer_add_string(out, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (kind == SIDEBAND_MAP && (misc & PERF_RECORD_MISC_MMAP_DATA))
		buffer_add_char(out, 'M');
	if (kind == SIDEBAND_COMM && (misc & PERF_RECORD_MISC_COMM_EXEC))
		buffer_add_char(out, 'E');
	if (is_switch && (misc & PERF_RECORD_MISC_SWITCH_OUT))
		buffer_add_string(out, misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
}

void add_page_size(struct buffer *out, uint64_t size)
{
	const char *unit = "BKMG";

	for (; size >= 2 * KIB && unit[1]; unit++)
		size /= KIB;
	if (size)
		buffer_printf(out, "%lu%c", size, *unit);
	else
		buffer_add_string(out, "N/A");
}

/* Adds the names of the bits that are set, joined by "or". Returns whether there were any. */
static bool add_choices(struct buffer *out, uint64_t bits, const char *const *names)
{
	size_t start = out->size;

	for (; *names; names++, bits >>= 1)
		if ((bits & 1) && **names)
			buffer_printf(out, "%s%s", out->size > start ? " or " : "", *names);
	return out->size > start;
}

static void add_memory_level(struct buffer *out, union perf_mem_data_src source)
{
	/* clang-format off */
	static const char *const bits[] = {
		"", "", "", "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
		"Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O",
		"Uncached", NULL,
	};
	static const char *const numbers[16] = {
		NULL, "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "Unknown level 7",
		"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM",
	};
	static const char *const hops[8] = {
		NULL, "core, same node ", "node, same socket ", "socket, same board ", "board ",
	};
	/* clang-format on */

	if (numbers[source.mem_lvl_num]) {
		buffer_printf(out, "%s%s%s", source.mem_remote ? "Remote " : "",
			      hops[memory_hops(source)] ?: "", numbers[source.mem_lvl_num]);
	} else if (!add_choices(out, source.mem_lvl, bits)) {
		buffer_add_string(out, "N/A");
		return;
	}
	buffer_add_string(out, source.mem_lvl & PERF_MEM_LVL_HIT    ? " hit"
			       : source.mem_lvl & PERF_MEM_LVL_MISS ? " miss"
								    : " ");
}

void add_data_source(struct buffer *out, uint64_t value)
{
	static const char *const operations[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No" };
	static const char *const snoops[] = { "N/A",  "None", "Hit",  "Miss",
					      "HitM", "Fwd",  "Peer", NULL };
	static const char *const tlbs[] = { "N/A", "", "", "L1", "L2", "Walker", "Fault", NULL };
	union perf_mem_data_src source = { value };
	unsigned blocked = memory_blocked(source);

	buffer_printf(out, "|OP %s|LVL ", operations[__builtin_ctz(source.mem_op | 1 << 5)]);
	add_memory_level(out, source);
	buffer_add_string(out, "|SNP ");
	if (!add_choices(out, source.mem_snoop | source.mem_snoopx << 5, snoops))
		buffer_add_string(out, "N/A");
	buffer_add_string(out, "|TLB ");
	if (!add_choices(out, source.mem_dtlb, tlbs))
		buffer_add_string(out, "N/A");
	buffer_printf(out, "%s%s|LCK %s|BLK ", source.mem_dtlb & PERF_MEM_TLB_HIT ? " hit" : "",
		      source.mem_dtlb & PERF_MEM_TLB_MISS ? " miss" : "",
		      source.mem_lock & PERF_MEM_LOCK_NA       ? "N/A"
		      : source.mem_lock & PERF_MEM_LOCK_LOCKED ? "Yes"
							       : "No");
	if (!blocked || (blocked & PERF_MEM_BLK_NA))
		buffer_add_string(out, " N/A");
	else
		buffer_printf(out, "%s%s", blocked & PERF_MEM_BLK_DATA ? " Data" : "",
			      blocked & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

void add_registers(struct buffer *out, const struct printer *printer, const struct sample *sample,
		   enum sample_part part)
{
	const struct perf_event_attr *attr = &sample_event(printer->catalog, sample)->attr;
	uint64_t mask = part == PART_USER_REGS ? attr->sample_regs_user : attr->sample_regs_intr;
	struct cursor values = cursor_of(sample_bytes(sample, part), false);
	uint64_t abi = cursor_u64(&values);

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	enum architecture architecture =
		architecture_of(sample_host(printer->catalog, sample)->architecture);

	buffer_printf(out, " ABI:%lu ", abi);
	for (; mask; mask &= mask - 1) {
		const char *name = register_name(architecture, __builtin_ctzll(mask)) ?: "unknown";

		buffer_fill(out, ' ', 5 - MIN(strlen(name), 5));
		buffer_add_string(out, name);
		buffer_add_char(out, ':');
		add_address(out, cursor_u64(&values));
		buffer_add_char(out, ' ');
	}
}

static void add_branch_end(struct buffer *out, struct printer *printer, uint32_t location,
			   enum field style, field_set fields)
{
	struct frame frame = location_frame(printer->catalog, location);

	if (style == FIELD_BRSTACKSYM) {
		printer_check_site(printer, frame.site, SITE_NAMED);
		add_symbol(out, printer, &frame, F(SYMOFF));
	} else {
		add_address(out, style == FIELD_BRSTACKOFF && frame.site->module
					 ? frame.site->offset
					 : frame.location->address);
	}
	if (fields & F(DSO))
		add_module(out, printer, frame.site, fields);
	buffer_add_char(out, '/');
}

static void add_branch_flags(struct buffer *out, struct perf_branch_entry branch)
{
	/* clang-format off */
	static const char *const types[16] = {
		"", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET",
		"COND_CALL", "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX",
	};
	static const char *const newer_types[16] = {
		"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5",
	};
	static const char *const outcomes[4] = {
		"-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH",
	};
	/* clang-format on */

	buffer_add_string(out, branch.predicted ? "P/" : branch.mispred ? "M/" : "-/");
	buffer_add_string(out, branch.in_tx ? "X/" : "-/");
	buffer_add_string(out, branch.abort ? "A/" : "-/");
	text_add_unsigned(out, branch.cycles, 0);
	buffer_add_char(out, '/');
	buffer_add_string(out, types[branch.type] ?: newer_types[branch_new_type(branch)] ?: "");
	buffer_add_char(out, '/');
	buffer_add_string(out, outcomes[branch_speculation(branch)]);
	buffer_add_char(out, ' ');
}

void add_branches(struct buffer *out, struct printer *printer, const struct sample *sample,
		  enum field style, field_set fields)
{
	struct ids ends = sample_ids(sample, PART_BRANCH_LOCATIONS);

	for (size_t i = 0; i < MIN(sample_branch_count(sample), ends.count / 2); i++) {
		if (style != FIELD_BRSTACKSYM)
			buffer_add_char(out, ' ');
		add_branch_end(out, printer, ends.items[2 * i], style, fields);
		add_branch_end(out, printer, ends.items[2 * i + 1], style, fields);
		add_branch_flags(out, sample_branch(sample, i));
	}
}
