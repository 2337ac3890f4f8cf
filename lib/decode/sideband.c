#include "decode/sideband.h"

#include <sys/mman.h>

#include "decode/host.h"

enum sideband_kind sideband_kind_of(const struct raw_record *record)
{
	static const uint8_t kinds[RAW_KERNEL_TYPES] = {
		[PERF_RECORD_MMAP] = SIDEBAND_MAP,
		[PERF_RECORD_MMAP2] = SIDEBAND_MAP,
		[PERF_RECORD_COMM] = SIDEBAND_COMM,
		[PERF_RECORD_FORK] = SIDEBAND_FORK,
		[PERF_RECORD_EXIT] = SIDEBAND_EXIT,
		[PERF_RECORD_SWITCH] = SIDEBAND_SWITCH,
		[PERF_RECORD_SWITCH_CPU_WIDE] = SIDEBAND_SWITCH_CPU,
		[PERF_RECORD_LOST] = SIDEBAND_LOST,
		[PERF_RECORD_LOST_SAMPLES] = SIDEBAND_LOST_SAMPLES,
		[PERF_RECORD_THROTTLE] = SIDEBAND_THROTTLE,
		[PERF_RECORD_UNTHROTTLE] = SIDEBAND_UNTHROTTLE,
		[PERF_RECORD_NAMESPACES] = SIDEBAND_NAMESPACES,
		[PERF_RECORD_CGROUP] = SIDEBAND_CGROUP,
		[PERF_RECORD_KSYMBOL] = SIDEBAND_KERNEL_CODE,
	};
	static const uint8_t extra_kinds[] = {
		[EXTRA_JIT_NAME] = SIDEBAND_JIT_NAME,
		[EXTRA_JIT_READ] = SIDEBAND_JIT_READ,
		[EXTRA_OVERFLOW] = SIDEBAND_OVERFLOW,
	};
	struct cursor body;

	if (record->type < RAW_KERNEL_TYPES)
		return kinds[record->type];
	uint32_t extra = raw_extra_kind(record, &body);

	return extra < COUNT_OF(extra_kinds) ? extra_kinds[extra] : 0;
}

static int32_t take_id(struct cursor *body)
{
	return (int32_t)cursor_u32(body);
}

static void take_task(struct cursor *body, struct sideband *sideband)
{
	sideband->pid = take_id(body);
	sideband->tid = take_id(body);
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

static void take_mapping(const struct raw_record *record, struct cursor *body,
			 struct sideband *sideband)
{
	take_task(body, sideband);
	sideband->address = cursor_u64(body);
	sideband->size = cursor_u64(body);
	sideband->offset = cursor_u64(body);
	sideband->mapping.version = record->type == PERF_RECORD_MMAP2 ? 2 : 1;
	if (record->type == PERF_RECORD_MMAP2) {
		take_identity(body, record->misc, &sideband->mapping.identity);
		sideband->mapping.protection = cursor_u32(body);
		sideband->mapping.flags = cursor_u32(body);
	} else if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
		sideband->mapping.protection = PROT_EXEC;
	}
	sideband->name = cursor_string(body);
}

static void take_namespaces(struct cursor *body, struct buffer *scratch, struct sideband *sideband)
{
	take_task(body, sideband);
	struct cursor links = cursor_of(cursor_array(body, cursor_u64(body), 16), body->swap);

	scratch->size = 0;
	while (cursor_left(&links))
		buffer_add_u64(scratch, cursor_u64(&links));
	sideband->data = buffer_bytes(scratch);
}

/* Takes the body of one of pfx-record's own records, which have no trailer. Returns its time. */
static uint64_t take_extra_body(const struct raw_record *record, struct cursor *body,
				struct sideband *sideband)
{
	raw_extra_kind(record, body);
	uint64_t time = cursor_u64(body);

	if (sideband->kind == SIDEBAND_JIT_NAME) {
		sideband->address = cursor_u64(body);
		sideband->size = cursor_u64(body);
	}
	sideband->pid = sideband->tid = sideband->kind == SIDEBAND_OVERFLOW ? 0 : take_id(body);
	if (sideband->kind == SIDEBAND_JIT_NAME) {
		sideband->name = cursor_string(body);
		/* The interval and the details follow the name's padding. Both are optional. */
		cursor_skip(body, cursor_left(body) % sizeof(uint64_t));
		sideband->offset = cursor_left(body) ? cursor_u64(body) : 0;
		sideband->data = cursor_bytes(body, cursor_left(body) ? cursor_u64(body) : 0);
	}
	return time;
}

/* Returns the time that some kinds hold apart from their trailers, or 0. */
static uint64_t take_body(const struct raw_record *record, struct cursor *body,
			  struct buffer *scratch, struct sideband *sideband)
{
	uint64_t time = 0;

	switch (sideband->kind) {
	case SIDEBAND_MAP:
		take_mapping(record, body, sideband);
		break;
	case SIDEBAND_COMM:
		take_task(body, sideband);
		sideband->name = cursor_string(body);
		break;
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		sideband->pid = take_id(body);
		sideband->other_pid = take_id(body);
		sideband->tid = take_id(body);
		sideband->other_tid = take_id(body);
		time = cursor_u64(body);
		break;
	case SIDEBAND_SWITCH_CPU:
		sideband->other_pid = take_id(body);
		sideband->other_tid = take_id(body);
		break;
	case SIDEBAND_LOST:
		sideband->address = cursor_u64(body);
		sideband->size = cursor_u64(body);
		break;
	case SIDEBAND_LOST_SAMPLES:
		sideband->size = cursor_u64(body);
		break;
	case SIDEBAND_THROTTLE:
	case SIDEBAND_UNTHROTTLE:
		time = cursor_u64(body);
		sideband->address = cursor_u64(body);
		sideband->offset = cursor_u64(body);
		break;
	case SIDEBAND_NAMESPACES:
		take_namespaces(body, scratch, sideband);
		break;
	case SIDEBAND_CGROUP:
		sideband->address = cursor_u64(body);
		sideband->name = cursor_string(body);
		break;
	case SIDEBAND_KERNEL_CODE:
		sideband->address = cursor_u64(body);
		sideband->size = cursor_u32(body);
		cursor_u16(body); /* the type of code */
		sideband->offset = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		sideband->name = cursor_string(body);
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
			  struct map_times *times, struct sideband *sideband)
{
	bool is_kernel =
		(sideband->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	const struct listed_build_id *listed =
		is_kernel ? find_listed_kernel(header, sideband->name)
			  : raw_header_build_id(header, sideband->name);
	struct file_identity *identity = &sideband->mapping.identity;

	sideband->mapping.listed_name = listed && is_kernel ? listed->path : "";
	if (identity->build_id.size)
		return;
	if (listed)
		identity->build_id = listed->id;
	identity->mapped_by = map_times_date(times, host, sideband);
}

bool parse_sideband(const struct event *event, const struct raw_record *record,
		    struct buffer *scratch, struct sideband *sideband, struct raw_origin *origin)
{
	struct cursor body = raw_record_body(record);

	*origin = raw_parse_trailer(event, record);
	*sideband = (struct sideband){ .kind = sideband_kind_of(record),
				       .misc = record->misc,
				       .pid = origin->pid,
				       .tid = origin->tid,
				       .name = "" };
	bool is_extra = record->type == RAW_EXTRA;
	uint64_t time = is_extra ? take_extra_body(record, &body, sideband)
				 : take_body(record, &body, scratch, sideband);

	if (!event->attr.sample_id_all || is_extra)
		*origin = (struct raw_origin){ .pid = sideband->pid,
					       .tid = sideband->tid,
					       .time = time };
	sideband->cpu = origin->cpu;
	sideband->time = origin->time;
	return sideband->kind && !body.overrun;
}

bool decode_sideband(const struct raw_header *header, uint32_t event,
		     const struct raw_record *record, struct machine *machine,
		     struct map_times *times, struct buffer *scratch, struct sideband *sideband)
{
	struct raw_origin origin;

	if (!parse_sideband(&header->events.items[event], record, scratch, sideband, &origin))
		return false;
	sideband->event = event + 1;
	if (sideband->kind == SIDEBAND_MAP)
		identify_file(header, catalog_host(&machine->catalog, RAW_HOST), times, sideband);
	machine_apply(machine, RAW_HOST, sideband);

	/* perf prints the ids of the task that wrote it, with the name of the one it is about. */
	struct task *task = machine_task(machine, RAW_HOST, sideband->pid, sideband->tid);

	sideband->thread =
		origin.pid == task->process->pid && origin.tid == task->tid
			? machine_thread(machine, task)
			: catalog_add_thread(&machine->catalog,
					     &(struct thread){ RAW_HOST, origin.pid, origin.tid,
							       machine_task_name(machine, task) });
	return true;
}
