#include "machine/sideband_text.h"

#include <sys/mman.h>

#include "base/text.h"
#include "event/names.h"

static void add_mapping(struct buffer *out, const struct sideband *sideband)
{
	const struct file_identity *file = &sideband->mapping.identity;
	uint32_t protection = sideband->mapping.protection;

	buffer_printf(out, "MMAP%s %d/%d: [%#lx(%#lx) @ %#lx",
		      sideband->mapping.version == 2 ? "2" : "", sideband->pid, sideband->tid,
		      sideband->address, sideband->size, sideband->offset);
	if (sideband->mapping.version != 2) {
		buffer_printf(out, "]: %c ",
			      sideband->misc & PERF_RECORD_MISC_MMAP_DATA ? 'r' : 'x');
	} else {
		if (sideband->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			buffer_printf(out, " <%s>", build_id_text(&file->build_id).hex);
		else
			buffer_printf(out, " %02x:%02x %lu %lu", file->major, file->minor,
				      file->inode, file->generation);
		buffer_printf(out, "]: %c%c%c%c ", protection & PROT_READ ? 'r' : '-',
			      protection & PROT_WRITE ? 'w' : '-',
			      protection & PROT_EXEC ? 'x' : '-',
			      sideband->mapping.flags & MAP_SHARED ? 's' : 'p');
	}
	text_add_escaped(out, bytes_of_string(sideband->name));
}

static void add_switch(struct buffer *out, const struct sideband *sideband)
{
	bool is_out = sideband->misc & PERF_RECORD_MISC_SWITCH_OUT;

	buffer_add_string(out, sideband->kind == SIDEBAND_SWITCH ? "SWITCH " : "SWITCH_CPU_WIDE ");
	buffer_add_string(out, !is_out ? "IN         "
			       : sideband->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
				       ? "OUT preempt"
				       : "OUT        ");
	if (sideband->kind == SIDEBAND_SWITCH_CPU)
		buffer_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev",
			      sideband->other_pid, sideband->other_tid);
}

static void add_namespaces(struct buffer *out, const struct sideband *sideband)
{
	struct cursor links = cursor_of(sideband->data, false);
	size_t count = sideband->data.size / 16;

	buffer_printf(out, "NAMESPACES %d/%d - nr_namespaces: %zu\n\t\t[", sideband->pid,
		      sideband->tid, count);
	for (size_t i = 0; i < count; i++) {
		uint64_t device = cursor_u64(&links), inode = cursor_u64(&links);

		buffer_printf(out, "%s%s%zu/%s: %lu/%#lx", i ? ", " : "",
			      i && i % 4 == 0 ? "\n\t\t " : "", i,
			      i < NR_NAMESPACES ? namespace_names[i] : "UNKNOWN", device, inode);
	}
	buffer_add_char(out, ']');
}

void sideband_add_text(const struct sideband *sideband, struct buffer *out)
{
	buffer_add_string(out, "PERF_RECORD_");
	switch (sideband->kind) {
	case SIDEBAND_COMM:
		buffer_printf(out, "COMM%s: ",
			      sideband->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "");
		text_add_escaped(out, bytes_of_string(sideband->name));
		buffer_printf(out, ":%d/%d", sideband->pid, sideband->tid);
		break;
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		buffer_printf(out, "%s(%d:%d):(%d:%d)",
			      sideband->kind == SIDEBAND_FORK ? "FORK" : "EXIT", sideband->pid,
			      sideband->tid, sideband->other_pid, sideband->other_tid);
		break;
	case SIDEBAND_MAP:
		add_mapping(out, sideband);
		break;
	case SIDEBAND_LOST:
		buffer_printf(out, "LOST lost %lu", sideband->size);
		break;
	case SIDEBAND_NAMESPACES:
		add_namespaces(out, sideband);
		break;
	case SIDEBAND_CGROUP:
		buffer_printf(out, "CGROUP cgroup: %lu ", sideband->address);
		text_add_escaped(out, bytes_of_string(sideband->name));
		break;
	case SIDEBAND_LOST_SAMPLES:
		buffer_printf(out, "LOST_SAMPLES lost %lu", sideband->size);
		break;
	case SIDEBAND_THROTTLE:
	case SIDEBAND_UNTHROTTLE:
		buffer_add_string(out,
				  sideband->kind == SIDEBAND_THROTTLE ? "THROTTLE" : "UNTHROTTLE");
		break;
	case SIDEBAND_KERNEL_CODE:
	case SIDEBAND_JIT_NAME:
		buffer_printf(out, "%s %d: [%#lx(%#lx)] %s",
			      sideband->kind == SIDEBAND_JIT_NAME ? "JIT_NAME" : "KSYMBOL",
			      sideband->pid, sideband->address, sideband->size,
			      sideband->kind == SIDEBAND_KERNEL_CODE && sideband->offset ? "gone: "
											 : "");
		text_add_escaped(out, bytes_of_string(sideband->name));
		break;
	case SIDEBAND_JIT_READ:
		buffer_printf(out, "JIT_READ %d", sideband->pid);
		break;
	case SIDEBAND_OVERFLOW:
		buffer_add_string(out, "OVERFLOW");
		break;
	case SIDEBAND_SWITCH:
	case SIDEBAND_SWITCH_CPU:
		add_switch(out, sideband);
		break;
	default:
		buffer_printf(out, "UNKNOWN_%u", sideband->kind);
	}
	buffer_add_char(out, '\n');
}
