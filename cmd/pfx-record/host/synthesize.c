#include "synthesize.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "event/names.h"
#include "os/file.h"
#include "raw/layout.h"
#include "raw/writer.h"
#include "symtab/running_kernel.h"
#include "symtab/vdso32.h"

static void synthesize_end(const struct event *layout, struct raw_origin origin, size_t start,
			   struct buffer *out)
{
	origin.pid = MAX(origin.pid, 0);
	raw_add_trailer(layout, &origin, out);
	raw_end(out, start);
}

void synthesize_mapping(const struct event *layout, struct raw_origin origin,
			const struct procfs_mapping *mapping, const struct build_id *id,
			struct buffer *out)
{
	unsigned mode = origin.pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = raw_begin(
		out, PERF_RECORD_MMAP2,
		mode | (mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA));
	struct raw_mapping body = { .pid = origin.pid,
				    .tid = origin.tid,
				    .address = mapping->start,
				    .size = mapping->end - mapping->start,
				    .offset = mapping->offset,
				    .major = mapping->major,
				    .minor = mapping->minor,
				    .inode = mapping->inode,
				    .generation = mapping->generation,
				    .protection = mapping->protection,
				    .flags = mapping->flags };

	buffer_add(out, &body, sizeof(body));
	if (id->size)
		raw_set_build_id((uint8_t *)out->data + start, id);
	raw_add_name(out, start, *mapping->path ? mapping->path : "//anon");
	synthesize_end(layout, origin, start, out);
}

static void add_namespaces(const struct event *layout, struct raw_origin origin, struct buffer *out)
{
	size_t start = raw_begin(out, PERF_RECORD_NAMESPACES, 0);

	buffer_add_u32(out, origin.pid);
	buffer_add_u32(out, origin.tid);
	buffer_add_u64(out, NR_NAMESPACES);
	for (size_t i = 0; i < NR_NAMESPACES; i++) {
		AUTO_FREE char *path = xasprintf("/proc/%d/ns/%s", origin.tid, namespace_names[i]);
		struct stat status = {};

		stat(path, &status);
		buffer_add_u64(out, status.st_dev);
		buffer_add_u64(out, status.st_ino);
	}
	synthesize_end(layout, origin, start, out);
}

void synthesize_comm(const struct recording *recording, struct raw_origin origin, const char *name,
		     struct buffer *out)
{
	/* /proc has longer names for some kernel threads, but the kernel's records do not. */
	enum { COMM_MAX = 15 };
	AUTO_FREE char *comm = bytes_dup(bytes_of(name, strnlen(name, COMM_MAX)));
	size_t start = raw_begin(out, PERF_RECORD_COMM, 0);

	buffer_add_u32(out, origin.pid);
	buffer_add_u32(out, origin.tid);
	raw_add_name(out, start, comm);
	synthesize_end(synthesized_layout(recording), origin, start, out);
}

static void add_thread(const struct recording *recording, struct raw_origin origin,
		       struct buffer *out)
{
	AUTO_FREE char *name = file_read_text("/proc/%d/comm", origin.tid);

	if (!name)
		return;
	synthesize_comm(recording, origin, name, out);
	if (recording->settings->namespaces)
		add_namespaces(synthesized_layout(recording), origin, out);
}

void synthesize_process(const struct recording *recording, pid_t pid, uint64_t time,
			struct buffer *out)
{
	uint32_t wanted =
		PROT_EXEC | (selectors_need_data_mappings(recording->selectors) ? PROT_READ : 0);
	struct procfs_mapping mapping;
	AUTO_VEC u32_vec tids = {};
	AUTO_FREE char *maps = NULL;

	procfs_add_threads(pid, &tids);
	vec_each(tid, &tids) {
		add_thread(recording,
			   (struct raw_origin){ .pid = pid, .tid = (pid_t)*tid, .time = time },
			   out);
		if (!maps || !*maps) { /* a leader that has ended shows none */
			free(maps);
			maps = file_read_text("/proc/%d/maps", (pid_t)*tid);
		}
	}
	for (char *rest = maps; procfs_next_mapping(&rest, &mapping);)
		if (mapping.protection & wanted)
			synthesize_mapping(
				synthesized_layout(recording),
				(struct raw_origin){ .pid = pid, .tid = pid, .time = time },
				&mapping, &(struct build_id){}, out);
}

/* The command was forked from the recorder, so it had the same mappings. */
void synthesize_command(const struct recording *recording, struct buffer *out)
{
	const struct raw_origin origin = { .pid = recording->command, .tid = recording->command };
	const uint64_t call = (uintptr_t)execve;
	AUTO_FREE char *maps = file_read_text("/proc/self/maps");
	struct procfs_mapping mapping;

	synthesize_comm(recording, origin, basename(recording->settings->command.items[0]), out);
	for (char *rest = maps; procfs_next_mapping(&rest, &mapping);)
		if (mapping.start <= call && call < mapping.end)
			synthesize_mapping(synthesized_layout(recording), origin, &mapping,
					   &(struct build_id){}, out);
}

void synthesize_cgroup(const struct event *layout, uint64_t id, const char *name,
		       struct buffer *out)
{
	size_t start = raw_begin(out, PERF_RECORD_CGROUP, 0);

	buffer_add_u64(out, id);
	raw_add_name(out, start, name);
	synthesize_end(layout, (struct raw_origin){}, start, out);
}

/* A cgroup's id is the handle of its directory. */
static void add_cgroup(const struct event *layout, const char *path, const char *name,
		       struct buffer *out)
{
	AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(uint64_t));
	int mount;

	handle->handle_bytes = sizeof(uint64_t);
	if (name_to_handle_at(AT_FDCWD, path, handle, &mount, 0))
		return;
	synthesize_cgroup(layout, load_u64(handle->f_handle), *name ? name : "/", out);
}

void synthesize_cgroups(const struct recording *recording, struct buffer *out)
{
	AUTO_FREE char *root =
		recording->settings->sample_type & PERF_SAMPLE_CGROUP ? procfs_cgroup_root() : NULL;
	FTS *walk = root ? fts_open((char *[]){ root, NULL },
				    FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL)
			 : NULL;

	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D)
			add_cgroup(synthesized_layout(recording), entry->fts_path,
				   entry->fts_path + strlen(root), out);
	fts_close(walk);
}

static void add_image(enum extra_kind kind, struct bytes contents, struct buffer *out)
{
	for (struct cursor image = cursor_of(contents, false); cursor_left(&image);) {
		struct bytes piece = cursor_bytes(&image, MIN(cursor_left(&image), 32 * KIB));
		size_t start = raw_begin_extra(out, kind);

		buffer_add_u32(out, piece.size);
		buffer_add_bytes(out, piece);
		raw_end(out, start);
	}
}

void synthesize_vdso(struct buffer *out)
{
	add_image(EXTRA_VDSO, running_kernel_vdso(), out);
}

void synthesize_vdso32(struct buffer *out)
{
	AUTO_ELF struct elf_file *file = vdso32_open();

	if (file)
		add_image(EXTRA_VDSO32, elf_file_bytes(file), out);
}

void synthesize_kernel_code(const struct event *layout, uint64_t address, uint32_t size,
			    const char *name, struct buffer *out)
{
	size_t start = raw_begin(out, PERF_RECORD_KSYMBOL, 0);

	buffer_add_u64(out, address);
	buffer_add_u32(out, size);
	buffer_add_u16(out, PERF_RECORD_KSYMBOL_TYPE_BPF);
	buffer_add_u16(out, 0);
	raw_add_name(out, start, name);
	synthesize_end(layout, (struct raw_origin){}, start, out);
}
