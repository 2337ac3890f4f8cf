#include "copied_code.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sort.h"
#include "file_ids.h"
#include "os/file.h"
#include "symtab/elf.h"
#include "symtab/jit.h"
#include "synthesize.h"

enum { SMALLEST_PAGE = 4 * KIB };

/* A record of code that is in no program's or library's file. */
struct candidate {
	uint64_t pid; /* the key for sorting */
	struct raw_origin origin;
	uint64_t start, end, inode;
};

typedef VEC(struct procfs_mapping) mappings;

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

static bool is_anonymous(const char *path)
{
	return !*path || is_anonymous_path(path);
}

/* Writable code can change at any time, without a record. */
static bool is_fixed_code(uint32_t protection)
{
	return (protection & PROT_EXEC) && !(protection & PROT_WRITE);
}

void copied_code_note_mapping(struct copied_code *copies, const struct raw_mapping *mapping,
			      const char *path, uint64_t time)
{
	/* The file's record must sort after this one. Records without a time keep their order. */
	struct raw_origin origin = { .pid = mapping->pid,
				     .tid = mapping->tid,
				     .time = time ? time + 1 : 0 };

	if (is_fixed_code(mapping->protection) &&
	    (is_anonymous(path) || starts_with(path, "/memfd:") || (mapping->flags & MAP_HUGETLB)))
		vec_push(&copies->candidates,
			 (struct candidate){ .pid = mapping->pid,
					     .origin = origin,
					     .start = mapping->address,
					     .end = mapping->address + mapping->size,
					     .inode = mapping->inode });
}

/*
 * A binary's data follows its code, and stays mapped from the file. So this returns the next
 * mapping of a file, unless that starts another binary, as it does after nearly all generated code.
 */
static const struct procfs_mapping *find_rest_of_binary(const mappings *maps,
							const struct procfs_mapping *copy)
{
	uint64_t previous_inode = 0;

	vec_each(mapping, maps) {
		if (!mapping->inode || mapping->inode == copy->inode || is_anonymous(mapping->path))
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

/*
 * The record that made a present mapping, or NULL. It is the latest at that address, since what
 * the memory holds now says nothing of the earlier ones.
 */
static const struct candidate *find_record(const struct candidate *first,
					   const struct candidate *end,
					   const struct procfs_mapping *present)
{
	const struct candidate *latest = NULL;

	for (const struct candidate *candidate = first; candidate < end; candidate++)
		if (candidate->start < present->end && candidate->end > present->start &&
		    (!latest || candidate->origin.time >= latest->origin.time))
			latest = candidate;
	/* The file itself may have been mapped there since, in place of other code. */
	return latest && latest->inode == present->inode ? latest : NULL;
}

static void check_process(const struct copied_code *copies, const struct candidate *first,
			  const struct candidate *end, struct buffer *out)
{
	AUTO_FREE char *text = file_read_text("/proc/%d/maps", first->origin.pid);
	AUTO_VEC mappings maps = {};
	struct procfs_mapping line;

	for (char *rest = text; procfs_next_mapping(&rest, &line);)
		vec_push(&maps, line);
	vec_each(present, &maps) {
		const struct candidate *record = is_fixed_code(present->protection)
							 ? find_record(first, end, present)
							 : NULL;
		const struct procfs_mapping *rest =
			record ? find_rest_of_binary(&maps, present) : NULL;

		if (rest)
			restore_mapping(copies, record, present, rest, out);
	}
}

void copied_code_collect(struct copied_code *copies, struct buffer *out)
{
	const struct candidate *all = copies->candidates.items;

	vec_sort_by_key(&copies->candidates);
	for (size_t first = 0, end; first < copies->candidates.count; first = end) {
		end = vec_upper_bound(&copies->candidates, pid, all[first].pid);
		check_process(copies, all + first, all + end, out);
	}
	copies->candidates.count = 0;
}
