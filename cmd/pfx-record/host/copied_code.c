#include "copied_code.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "file_ids.h"
#include "os/file.h"
#include "symtab/elf.h"
#include "symtab/jit.h"
#include "synthesize.h"

enum { SMALLEST_PAGE = 4 * KIB };

/* A mapping of code that is no program's or library's file. */
struct candidate {
	struct raw_origin origin;
	uint64_t start, end, inode;
};

/* The present mappings of a process. */
struct process_maps {
	pid_t pid;
	char *text; /* which the paths point into */
	VEC(struct procfs_mapping) list;
};

struct copied_code {
	const struct event *layout;
	VEC(struct candidate) candidates;
};

struct copied_code *copied_code_create(const struct event *layout)
{
	struct copied_code *copies = xcalloc(1, sizeof(*copies));

	copies->layout = layout;
	return copies;
}

void copied_code_destroy(struct copied_code *copies)
{
	if (copies)
		vec_release(&copies->candidates);
	free(copies);
}

static bool is_anonymous(const char *path, uint32_t flags)
{
	return !*path || may_hold_generated_code(path, flags) || (flags & MAP_HUGETLB);
}

void copied_code_note_mapping(struct copied_code *copies, const struct raw_mapping *mapping,
			      const char *path, uint64_t time)
{
	/* The file's record must sort after this one. Records without a time keep their order. */
	struct raw_origin origin = { .pid = mapping->pid,
				     .tid = mapping->tid,
				     .time = time ? time + 1 : 0 };

	if (is_anonymous(path, mapping->flags))
		vec_push(&copies->candidates,
			 (struct candidate){ .origin = origin,
					     .start = mapping->address,
					     .end = mapping->address + mapping->size,
					     .inode = mapping->inode });
}

static void release_maps(struct process_maps *maps)
{
	free(maps->text);
	vec_release(&maps->list);
}

static void read_maps(struct process_maps *maps, pid_t pid)
{
	struct procfs_mapping mapping;

	release_maps(maps);
	*maps = (struct process_maps){ .pid = pid, .text = file_read_text("/proc/%d/maps", pid) };
	for (char *rest = maps->text; procfs_next_mapping(&rest, &mapping);)
		vec_push(&maps->list, mapping);
}

/*
 * A binary's data follows its code, and stays mapped from the file. So this returns the next
 * mapping of a file, unless that starts another binary, as it does after nearly all generated code.
 */
static const struct procfs_mapping *find_rest_of_binary(const struct process_maps *maps,
							const struct procfs_mapping *copy)
{
	uint64_t previous_inode = 0;

	vec_each(mapping, &maps->list) {
		if (!mapping->inode || mapping->inode == copy->inode ||
		    is_anonymous(mapping->path, mapping->flags))
			continue;
		if (mapping > copy)
			return mapping->offset || mapping->inode == previous_inode ? mapping : NULL;
		previous_inode = mapping->inode;
	}
	return NULL;
}

static struct elf_file *open_mapped_file(pid_t pid, const struct procfs_mapping *mapping)
{
	AUTO(string_vec_release) string_vec paths = {};

	file_ids_list_paths(&(struct raw_mapping){ .pid = pid,
						   .address = mapping->start,
						   .size = mapping->end - mapping->start },
			    mapping->path, &paths);
	vec_each(path, &paths) {
		AUTO_ELF struct elf_file *file = elf_file_open(*path);

		if (file && file->status.st_ino == mapping->inode)
			return TAKE(file);
	}
	return NULL;
}

static bool memory_equals(pid_t pid, uint64_t address, struct bytes expected)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t found[32 * KIB];

	for (size_t at = 0, size; at < expected.size; at += size) {
		size = MIN(expected.size - at, sizeof(found));
		if (pread(fd, found, size, (off_t)(address + at)) != (ssize_t)size ||
		    memcmp(found, expected.data + at, size) != 0)
			return false;
	}
	return expected.size;
}

/*
 * Checks the part of `copy` that a segment would occupy if its file were loaded `bias` bytes above
 * its linked addresses. If the segment is there, this makes `copy` the mapping of that part.
 */
static bool holds_segment(pid_t pid, const struct elf_file *file, const struct elf_segment *segment,
			  uint64_t bias, struct procfs_mapping *copy)
{
	uint64_t address = segment->address + bias;
	uint64_t start = MAX(copy->start, address),
		 end = MIN(copy->end, address + segment->file_size);
	uint64_t offset = segment->offset + (start - address), within = start % SMALLEST_PAGE;
	struct cursor contents = cursor_of(elf_file_bytes(file), false);

	cursor_skip(&contents, offset);
	if (start >= end || !memory_equals(pid, start, cursor_bytes(&contents, end - start)))
		return false;
	copy->start = start - within;
	copy->end = ALIGN_UP(end, SMALLEST_PAGE);
	copy->offset = offset - within;
	return true;
}

static void restore_mapping(const struct copied_code *copies, const struct candidate *candidate,
			    const struct procfs_mapping *present, const struct procfs_mapping *rest,
			    struct buffer *out)
{
	AUTO_ELF struct elf_file *file = open_mapped_file(candidate->origin.pid, rest);

	if (!file)
		return;
	vec_each(code, &file->segments) {
		struct procfs_mapping copy = *rest;

		copy.start = MAX(candidate->start, present->start);
		copy.end = MIN(candidate->end, present->end);
		copy.protection = PROT_READ | PROT_EXEC;
		/* Several segments may share the page of the file that `rest` starts with. */
		vec_each(mapped, &file->segments) {
			uint64_t bias =
				rest->start - (mapped->address - mapped->offset + rest->offset);

			if (code->is_code && rest->offset + SMALLEST_PAGE > mapped->offset &&
			    rest->offset < mapped->offset + mapped->file_size &&
			    holds_segment(candidate->origin.pid, file, code, bias, &copy)) {
				synthesize_mapping(copies->layout, candidate->origin, &copy,
						   &(struct build_id){}, out);
				break;
			}
		}
	}
}

void copied_code_collect(struct copied_code *copies, struct buffer *out)
{
	AUTO(release_maps) struct process_maps maps = {};

	vec_each(candidate, &copies->candidates) {
		if (maps.pid != candidate->origin.pid)
			read_maps(&maps, candidate->origin.pid);
		vec_each(present, &maps.list) {
			/* The file itself may have been mapped there since, in place of other code.
			 */
			if (present->start >= candidate->end || present->end <= candidate->start ||
			    present->inode != candidate->inode)
				continue;
			const struct procfs_mapping *rest = find_rest_of_binary(&maps, present);

			if (rest)
				restore_mapping(copies, candidate, present, rest, out);
		}
	}
	copies->candidates.count = 0;
}
