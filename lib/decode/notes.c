#include "decode/notes.h"

#include <sys/mman.h>

#include "decode/host.h"

enum note_kind note_kind_of(const struct raw_record *record)
{
	static const uint8_t kinds[RAW_KERNEL_TYPES] = {
		[PERF_RECORD_MMAP] = NOTE_MAP,
		[PERF_RECORD_MMAP2] = NOTE_MAP,
		[PERF_RECORD_COMM] = NOTE_COMM,
		[PERF_RECORD_FORK] = NOTE_FORK,
		[PERF_RECORD_EXIT] = NOTE_EXIT,
		[PERF_RECORD_SWITCH] = NOTE_SWITCH,
		[PERF_RECORD_SWITCH_CPU_WIDE] = NOTE_SWITCH_CPU,
		[PERF_RECORD_LOST] = NOTE_LOST,
		[PERF_RECORD_LOST_SAMPLES] = NOTE_LOST_SAMPLES,
		[PERF_RECORD_THROTTLE] = NOTE_THROTTLE,
		[PERF_RECORD_UNTHROTTLE] = NOTE_UNTHROTTLE,
		[PERF_RECORD_NAMESPACES] = NOTE_NAMESPACES,
		[PERF_RECORD_CGROUP] = NOTE_CGROUP,
		[PERF_RECORD_KSYMBOL] = NOTE_KERNEL_CODE,
	};
	struct cursor body;

	if (record->type < RAW_KERNEL_TYPES)
		return kinds[record->type];
	return raw_extra_kind(record, &body) == EXTRA_JIT_NAME ? NOTE_JIT_NAME : 0;
}

static int32_t take_id(struct cursor *body)
{
	return (int32_t)cursor_u32(body);
}

static void take_task(struct cursor *body, struct note *note)
{
	note->pid = take_id(body);
	note->tid = take_id(body);
}

static void take_identity(struct cursor *body, uint16_t misc, struct file_identity *identity)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u8(body);

		cursor_skip(body, 3);
		struct bytes id = cursor_bytes(body, BUILD_ID_PERF_MAX);

		identity->build_id = build_id_of(bytes_of(id.data, MIN(size, id.size)));
	} else {
		identity->major = cursor_u32(body);
		identity->minor = cursor_u32(body);
		identity->inode = cursor_u64(body);
		identity->generation = cursor_u64(body);
	}
}

static void take_mapping(const struct raw_record *record, struct cursor *body, struct note *note)
{
	take_task(body, note);
	note->address = cursor_u64(body);
	note->size = cursor_u64(body);
	note->offset = cursor_u64(body);
	note->mapping.version = record->type == PERF_RECORD_MMAP2 ? 2 : 1;
	if (record->type == PERF_RECORD_MMAP2) {
		take_identity(body, record->misc, &note->mapping.identity);
		note->mapping.protection = cursor_u32(body);
		note->mapping.flags = cursor_u32(body);
	} else if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
		note->mapping.protection = PROT_EXEC;
	}
	note->name = cursor_string(body);
}

static void take_namespaces(struct cursor *body, struct buffer *scratch, struct note *note)
{
	take_task(body, note);
	struct cursor links = cursor_of(cursor_array(body, cursor_u64(body), 16), body->swap);

	scratch->size = 0;
	while (cursor_left(&links))
		buffer_add_u64(scratch, cursor_u64(&links));
	note->data = buffer_bytes(scratch);
}

/* Returns the time that some kinds hold apart from their trailers, or 0. */
static uint64_t take_body(const struct raw_record *record, struct cursor *body,
			  struct buffer *scratch, struct note *note)
{
	uint64_t time = 0;

	switch (note->kind) {
	case NOTE_MAP:
		take_mapping(record, body, note);
		break;
	case NOTE_COMM:
		take_task(body, note);
		note->name = cursor_string(body);
		break;
	case NOTE_FORK:
	case NOTE_EXIT:
		note->pid = take_id(body);
		note->other_pid = take_id(body);
		note->tid = take_id(body);
		note->other_tid = take_id(body);
		time = cursor_u64(body);
		break;
	case NOTE_SWITCH_CPU:
		note->other_pid = take_id(body);
		note->other_tid = take_id(body);
		break;
	case NOTE_LOST:
		note->address = cursor_u64(body);
		note->size = cursor_u64(body);
		break;
	case NOTE_LOST_SAMPLES:
		note->size = cursor_u64(body);
		break;
	case NOTE_THROTTLE:
	case NOTE_UNTHROTTLE:
		time = cursor_u64(body);
		note->address = cursor_u64(body);
		note->offset = cursor_u64(body);
		break;
	case NOTE_NAMESPACES:
		take_namespaces(body, scratch, note);
		break;
	case NOTE_CGROUP:
		note->address = cursor_u64(body);
		note->name = cursor_string(body);
		break;
	case NOTE_KERNEL_CODE:
		note->address = cursor_u64(body);
		note->size = cursor_u32(body);
		cursor_u16(body); /* the type of code */
		note->offset = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		note->name = cursor_string(body);
		break;
	case NOTE_JIT_NAME:
		raw_extra_kind(record, body);
		time = cursor_u64(body);
		note->address = cursor_u64(body);
		note->size = cursor_u64(body);
		note->pid = note->tid = take_id(body);
		note->name = cursor_string(body);
		break;
	}
	return time;
}

static char *kernel_module_name(const char *path)
{
	return module_short_name(
		&(struct module){ .kind = MODULE_KERNEL_MODULE, .name = (char *)path });
}

/* The table may have the kernel under the path of its vmlinux, and a module under another path. */
static const struct listed_build_id *find_listed_kernel(const struct raw_header *header,
							const char *name)
{
	bool is_image = starts_with(name, KERNEL_MAPPING_NAME);
	AUTO_FREE char *wanted = kernel_module_name(name);

	vec_each(listed, &header->build_ids) {
		if (!listed->is_kernel)
			continue;
		AUTO_FREE char *found = kernel_module_name(listed->path);

		if (is_image ? found[0] != '[' || !strcmp(found, KERNEL_MAPPING_NAME)
			     : !strcmp(found, wanted))
			return listed;
	}
	return NULL;
}

static void identify_file(const struct raw_header *header, const struct host *host,
			  struct note *note)
{
	bool is_kernel = (note->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	const struct listed_build_id *listed = is_kernel ? find_listed_kernel(header, note->name)
							 : raw_header_build_id(header, note->name);
	struct file_identity *identity = &note->mapping.identity;

	note->mapping.listed_name = listed && is_kernel ? listed->path : "";
	if (identity->build_id.size)
		return;
	if (listed)
		identity->build_id = listed->id;
	identity->mapped_by = host_wall_time_bound(host, note->time);
}

bool parse_note(const struct event *event, const struct raw_record *record, struct buffer *scratch,
		struct note *note, struct raw_origin *origin)
{
	struct cursor body = raw_record_body(record);

	*origin = raw_parse_trailer(event, record);
	*note = (struct note){ .kind = note_kind_of(record),
			       .misc = record->misc,
			       .pid = origin->pid,
			       .tid = origin->tid,
			       .name = "" };
	uint64_t time = take_body(record, &body, scratch, note);

	if (!event->attr.sample_id_all || note->kind == NOTE_JIT_NAME)
		*origin = (struct raw_origin){ note->pid, note->tid, 0, time };
	note->cpu = origin->cpu;
	note->time = origin->time;
	return note->kind && !body.overrun;
}

bool decode_note(const struct raw_header *header, uint32_t event, const struct raw_record *record,
		 struct machine *machine, struct buffer *scratch, struct note *note)
{
	struct raw_origin origin;

	if (!parse_note(&header->events.items[event], record, scratch, note, &origin))
		return false;
	note->event = event + 1;
	if (note->kind == NOTE_MAP)
		identify_file(header, &machine->catalog.hosts.items[RAW_HOST], note);
	machine_apply(machine, RAW_HOST, note);

	/* perf prints the ids of the task that wrote it, with the name of the one it is about. */
	const struct task *task = machine_task(machine, RAW_HOST, note->pid, note->tid);

	note->thread = catalog_add_thread(&machine->catalog,
					  &(struct thread){ RAW_HOST, origin.pid, origin.tid,
							    machine_task_name(machine, task) });
	return true;
}
