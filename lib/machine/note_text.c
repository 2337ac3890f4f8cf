#include "machine/note_text.h"

#include <sys/mman.h>

#include "base/text.h"
#include "event/names.h"

static void add_mapping(struct buffer *out, const struct note *note)
{
	const struct file_identity *file = &note->mapping.identity;
	uint32_t protection = note->mapping.protection;

	buffer_printf(out, "MMAP%s %d/%d: [%#lx(%#lx) @ %#lx",
		      note->mapping.version == 2 ? "2" : "", note->pid, note->tid, note->address,
		      note->size, note->offset);
	if (note->mapping.version != 2) {
		buffer_printf(out, "]: %c ", note->misc & PERF_RECORD_MISC_MMAP_DATA ? 'r' : 'x');
	} else {
		if (note->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			buffer_printf(out, " <%s>", build_id_text(&file->build_id).hex);
		else
			buffer_printf(out, " %02x:%02x %lu %lu", file->major, file->minor,
				      file->inode, file->generation);
		buffer_printf(out, "]: %c%c%c%c ", protection & PROT_READ ? 'r' : '-',
			      protection & PROT_WRITE ? 'w' : '-',
			      protection & PROT_EXEC ? 'x' : '-',
			      note->mapping.flags & MAP_SHARED ? 's' : 'p');
	}
	text_add_escaped(out, bytes_of_string(note->name));
}

static void add_switch(struct buffer *out, const struct note *note)
{
	bool is_out = note->misc & PERF_RECORD_MISC_SWITCH_OUT;

	buffer_add_string(out, note->kind == NOTE_SWITCH ? "SWITCH " : "SWITCH_CPU_WIDE ");
	buffer_add_string(out, !is_out						  ? "IN         "
			       : note->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt"
										  : "OUT        ");
	if (note->kind == NOTE_SWITCH_CPU)
		buffer_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev",
			      note->other_pid, note->other_tid);
}

static void add_namespaces(struct buffer *out, const struct note *note)
{

	struct cursor links = cursor_of(note->data, false);
	size_t count = note->data.size / 16;

	buffer_printf(out, "NAMESPACES %d/%d - nr_namespaces: %zu\n\t\t[", note->pid, note->tid,
		      count);
	for (size_t i = 0; i < count; i++) {
		uint64_t device = cursor_u64(&links), inode = cursor_u64(&links);

		buffer_printf(out, "%s%s%zu/%s: %lu/%#lx", i ? ", " : "",
			      i && i % 4 == 0 ? "\n\t\t " : "", i,
			      i < NR_NAMESPACES ? namespace_names[i] : "UNKNOWN", device, inode);
	}
	buffer_add_char(out, ']');
}

void note_add_text(const struct note *note, struct buffer *out)
{
	buffer_add_string(out, "PERF_RECORD_");
	switch (note->kind) {
	case NOTE_COMM:
		buffer_printf(out,
			      "COMM%s: ", note->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "");
		text_add_escaped(out, bytes_of_string(note->name));
		buffer_printf(out, ":%d/%d", note->pid, note->tid);
		break;
	case NOTE_FORK:
	case NOTE_EXIT:
		buffer_printf(out, "%s(%d:%d):(%d:%d)", note->kind == NOTE_FORK ? "FORK" : "EXIT",
			      note->pid, note->tid, note->other_pid, note->other_tid);
		break;
	case NOTE_MAP:
		add_mapping(out, note);
		break;
	case NOTE_LOST:
		buffer_printf(out, "LOST lost %lu", note->size);
		break;
	case NOTE_NAMESPACES:
		add_namespaces(out, note);
		break;
	case NOTE_CGROUP:
		buffer_printf(out, "CGROUP cgroup: %lu ", note->address);
		text_add_escaped(out, bytes_of_string(note->name));
		break;
	case NOTE_LOST_SAMPLES:
		buffer_printf(out, "LOST_SAMPLES lost %lu", note->size);
		break;
	case NOTE_THROTTLE:
	case NOTE_UNTHROTTLE:
		buffer_add_string(out, note->kind == NOTE_THROTTLE ? "THROTTLE" : "UNTHROTTLE");
		break;
	case NOTE_KERNEL_CODE:
	case NOTE_JIT_NAME:
		buffer_printf(out, "%s %d: [%#lx(%#lx)] %s",
			      note->kind == NOTE_JIT_NAME ? "JIT_NAME" : "KSYMBOL", note->pid,
			      note->address, note->size, note->offset ? "gone: " : "");
		text_add_escaped(out, bytes_of_string(note->name));
		break;
	default:
		add_switch(out, note);
	}
	buffer_add_char(out, '\n');
}
