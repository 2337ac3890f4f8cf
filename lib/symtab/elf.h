/*
 * An ELF file, through libelf: its identity, sections and segments. An open file is mapped, and
 * holds no descriptor, so that thousands can be open at once.
 */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/build_id.h"

struct elf_segment {
	uint64_t offset, address, size;
	uint64_t file_size; /* the rest is zeros */
	bool is_code;
};

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	char *path;
	struct stat status;
	uint32_t generation; /* of the inode; 0 if the file system has none */
	struct build_id build_id;
	const uint8_t *build_id_in_file; /* the bytes that it was copied from, if it has one */
	uint8_t first_bytes[sizeof(Elf64_Ehdr)]; /* as they were when the file was opened */
	bool has_code; /* as opposed to a file of debug information alone */
	VEC(struct elf_segment) segments;
	struct buffer image; /* what `elf` reads, if not a file */
};

/* NULL with errno set, to ENOEXEC if it is not an ELF file. Only regular files are opened. */
struct elf_file *elf_file_open(const char *path);
/* Opens a copy of some bytes in the same way. */
struct elf_file *elf_file_from_bytes(const char *name, struct bytes image);
void elf_file_close(struct elf_file *file);
static inline void elf_file_close_guarded(struct elf_file **file)
{
	elf_file_close(*file);
}

#define AUTO_ELF AUTO(elf_file_close_guarded)

/* Reads a section's header, and returns its name. That is "" if either is damaged. */
const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

/* The section of that name, if it has contents. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Its bytes as they are in the file; none if it is absent. */
struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name);
struct bytes elf_file_bytes(const struct elf_file *file);

static inline bool elf_file_is_big_endian(const struct elf_file *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

/* Whether Go's linker made it, or a part of it. */
static inline bool elf_file_is_go(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo", NULL) ||
	       elf_file_section(file, ".gopclntab", NULL);
}

/* These convert between an offset in the file and the address that the linker gave it. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* A part of a file that a process had mapped as code. */
struct elf_mapping {
	uint64_t address, size, offset;
};

/*
 * Corrects the offsets that had to be guessed for a debug file. A segment of code that fits none of
 * the mappings is emptied, as its names would be wrong.
 */
void elf_file_fit_to_mappings(struct elf_file *file, const struct elf_mapping *mappings,
			      size_t count);

static inline bool elf_file_is_inode(const struct elf_file *file, const struct stat *status)
{
	return status->st_ino == file->status.st_ino && status->st_dev == file->status.st_dev;
}

/*
 * Whether the file has been written to since it was opened. Its mapping then shows the new bytes.
 */
bool elf_file_has_changed(const struct elf_file *file);
/* A quicker test without a system call, which compares only the ELF header and the build id. */
bool elf_file_looks_changed(const struct elf_file *file);

/*
 * A checksum of the whole file, which identifies one that has no build id. Of a file that is too
 * large to read for this purpose it covers Go's own build id, and is 0 if there is none.
 */
uint32_t elf_file_checksum(const struct elf_file *file);

/*
 * The latest time at which a file's contents can have changed. cp -p sets the mtime back, so this
 * is the ctime, unless that only tells when the file was removed.
 */
static inline uint64_t latest_write_time(const struct stat *status)
{
	return timespec_ns(status->st_nlink ? status->st_ctim : status->st_mtim);
}

/* The sections that hold the stubs through which a file calls others. It ends with NULL. */
extern const char *const elf_plt_sections[];
