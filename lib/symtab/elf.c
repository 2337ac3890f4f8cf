#include "symtab/elf.h"

#include <errno.h>
#include <libdeflate.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "os/file.h"

const char *const elf_plt_sections[] = {
	".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt", NULL
};

static void find_build_id(struct elf_file *file, Elf_Data *notes)
{
	size_t name, value;
	GElf_Nhdr note;

	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &value));)
		if (note.n_type == NT_GNU_BUILD_ID &&
		    bytes_equal(bytes_of((char *)notes->d_buf + name, note.n_namesz),
				bytes_of(ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))) {
			file->build_id_in_file = (uint8_t *)notes->d_buf + value;
			file->build_id =
				build_id_of(bytes_of(file->build_id_in_file, note.n_descsz));
		}
}

static void read_sections(struct elf_file *file)
{
	GElf_Shdr header;

	file->has_code = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_NOTE && !file->build_id.size)
			find_build_id(file, elf_getdata(section, NULL));
		if (header.sh_type == SHT_NOBITS && (header.sh_flags & SHF_EXECINSTR))
			file->has_code = false;
	}
}

/*
 * A debug file keeps its segments' addresses and sizes, but not their offsets. Linkers mostly put a
 * segment at the first offset that agrees with its address; see also elf_file_fit_to_mappings().
 */
static uint64_t original_offset(const struct elf_file *file, const GElf_Phdr *segment)
{
	uint64_t end = file->segments.count
			       ? vec_last(&file->segments).offset + vec_last(&file->segments).size
			       : 0;

	return end + (segment->p_vaddr - end) % MAX(segment->p_align, 1);
}

static void read_segments(struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_NOTE && !file->build_id.size)
			find_build_id(file,
				      elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset,
							   segment.p_filesz,
							   segment.p_align == 8 ? ELF_T_NHDR8
										: ELF_T_NHDR));
		if (segment.p_type != PT_LOAD)
			continue;
		if (!file->has_code) {
			segment.p_offset = original_offset(file, &segment);
			segment.p_filesz = segment.p_memsz;
		}
		vec_push(&file->segments,
			 (struct elf_segment){ .offset = segment.p_offset,
					       .address = segment.p_vaddr,
					       .size = segment.p_memsz,
					       .file_size = segment.p_filesz,
					       .is_code = segment.p_flags & PF_X });
	}
}

static struct elf_file *create(const char *path)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));

	elf_version(EV_CURRENT);
	file->path = xstrdup(path);
	return file;
}

static struct elf_file *describe(struct elf_file *file)
{
	/* ELF_C_FDREAD costs nothing for a mapped file, and makes libelf forget the descriptor. */
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    !gelf_getehdr(file->elf, &file->header) ||
	    (!file->image.size && elf_cntl(file->elf, ELF_C_FDREAD))) {
		elf_file_close(file);
		errno = ENOEXEC;
		return NULL;
	}
	struct bytes all = elf_file_bytes(file);

	memcpy(file->first_bytes, all.data, MIN(all.size, sizeof(file->first_bytes)));
	read_sections(file);
	read_segments(file);
	return file;
}

struct elf_file *elf_file_open(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	long generation = 0;

	if (fd < 0)
		return NULL;
	struct elf_file *file = create(path);

	fstat(fd, &file->status);
	if (!ioctl(fd, FS_IOC_GETVERSION, &generation))
		file->generation = generation;
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	return describe(file);
}

struct elf_file *elf_file_from_bytes(const char *name, struct bytes image)
{
	struct elf_file *file = create(name);

	buffer_add_bytes(&file->image, image);
	file->elf = image.size ? elf_memory(file->image.data, image.size) : NULL;
	return describe(file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	struct bytes all = file->image.size ? bytes_of(NULL, 0) : elf_file_bytes(file);

	/* Threads can drop their files' pages side by side, but in munmap() they take turns. */
	if (all.size >= MIB)
		madvise((void *)all.data, all.size - all.size % MIB, MADV_DONTNEED);
	elf_end(file->elf);
	free(file->path);
	vec_release(&file->segments);
	buffer_release(&file->image);
	free(file);
}

const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (!gelf_getshdr(section, header)) {
		*header = (GElf_Shdr){};
		return "";
	}
	return elf_getshdrstrndx(elf, &names) ? "" : elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;

	header = header ?: &unwanted;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (!strcmp(elf_section_name(file->elf, section, header), name) &&
		    header->sh_type != SHT_NOBITS)
			return section;
	return NULL;
}

struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name)
{
	const Elf_Data *data = elf_rawdata(elf_file_section(file, name, NULL), NULL);

	return data && data->d_buf ? bytes_of(data->d_buf, data->d_size) : bytes_of(NULL, 0);
}

struct bytes elf_file_bytes(const struct elf_file *file)
{
	size_t size = 0;
	const char *data = elf_rawfile(file->elf, &size);

	return bytes_of(data, size);
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	const struct elf_segment *holder = NULL;

	/* A segment's trailing zeros are not in the file, so another segment's bytes come first. */
	vec_each(segment, &file->segments)
		if (offset - segment->offset < segment->file_size ||
		    (!holder && segment->file_size && offset - segment->offset < segment->size))
			holder = segment;
	*address = holder ? offset - holder->offset + holder->address : offset;
	return holder || file->header.e_type == ET_REL;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	vec_each(segment, &file->segments) {
		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

/* False if no mapping fits. Otherwise `shift` is how much later in the file the segment is. */
static bool find_shift(const struct elf_segment *segment, const struct elf_mapping *mappings,
		       size_t count, int64_t *shift)
{
	enum { SMALLEST_PAGE = 4 * KIB, LARGEST_PAGE = 64 * KIB };
	bool is_found = false;

	for (const struct elf_mapping *mapping = mappings; mapping < mappings + count; mapping++) {
		uint64_t bits = mapping->address | mapping->size | mapping->offset | LARGEST_PAGE;
		uint64_t page = bits & -bits, within = segment->offset % page;
		int64_t distance = (int64_t)(mapping->offset - (segment->offset - within));

		/* A program may have remapped one end of its code. */
		if (!distance || mapping->offset + mapping->size ==
					 ALIGN_UP(segment->offset + segment->size, SMALLEST_PAGE)) {
			*shift = 0;
			return true;
		}
		if (mapping->size == ALIGN_UP(within + segment->size, page) &&
		    (!is_found || labs(distance) < labs(*shift))) {
			*shift = distance;
			is_found = true;
		}
	}
	return is_found;
}

void elf_file_fit_to_mappings(struct elf_file *file, const struct elf_mapping *mappings,
			      size_t count)
{
	int64_t moved = 0, shift = 0;

	vec_each(segment, &file->segments) {
		segment->offset += moved;
		if (!segment->is_code)
			continue;
		if (find_shift(segment, mappings, count, &shift)) {
			segment->offset += shift;
			moved += shift;
		} else {
			segment->size = segment->file_size = 0;
		}
	}
}

bool elf_file_has_changed(const struct elf_file *file)
{
	struct stat now;

	return !file->image.size && !stat(file->path, &now) && elf_file_is_inode(file, &now) &&
	       (now.st_size != file->status.st_size ||
		timespec_ns(now.st_mtim) != timespec_ns(file->status.st_mtim));
}

bool elf_file_looks_changed(const struct elf_file *file)
{
	struct bytes all = elf_file_bytes(file);

	return memcmp(all.data, file->first_bytes, MIN(all.size, sizeof(file->first_bytes))) != 0 ||
	       !bytes_equal(build_id_bytes(&file->build_id),
			    bytes_of(file->build_id_in_file, file->build_id.size));
}

/*
 * Go's linker ends its own build id with a hash of the contents. Build systems may replace the id
 * with a fixed word, so it counts only in its usual form: four hashes with slashes between them.
 */
static struct bytes go_build_id(const struct elf_file *file)
{
	enum { NOTE_HEADER_SIZE = 16, HASH_SIZE = 20, ID_SIZE = 4 * HASH_SIZE + 3 };
	struct cursor note = cursor_of(elf_file_section_bytes(file, ".note.go.buildid"), false);

	cursor_skip(&note, NOTE_HEADER_SIZE);
	struct bytes id = cursor_padded(&note, cursor_left(&note));

	return id.size == ID_SIZE && id.data[HASH_SIZE] == '/' ? id : bytes_of(NULL, 0);
}

uint32_t elf_file_checksum(const struct elf_file *file)
{
	struct bytes all = elf_file_bytes(file);

	if (all.size > 16 * MIB)
		all = go_build_id(file);
	return all.size ? libdeflate_crc32(0, all.data, all.size) ?: 1 : 0;
}
