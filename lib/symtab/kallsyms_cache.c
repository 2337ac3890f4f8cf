#include "symtab/kallsyms_cache.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "os/cache.h"
#include "os/file.h"
#include "symtab/running_kernel.h"

/*
 * The file has the CRC-32 of the rest in 64 bits, this stamp, the number of entries, the size of
 * the names, the entries and the names.
 */
struct stamp {
	char boot[64];
	/* The kernel may have begun to hide its addresses from this user. */
	char first_lines[2 * KIB];
};

static bool make_stamp(struct stamp *stamp)
{
	AUTO_FREE char *boot = running_kernel_boot_id();
	AUTO_CLOSE int live = open(PROC_KALLSYMS, O_RDONLY | O_CLOEXEC);

	*stamp = (struct stamp){};
	snprintf(stamp->boot, sizeof(stamp->boot), "layout 2, boot %s", boot ?: "");
	return boot && *boot &&
	       read(live, stamp->first_lines, sizeof(stamp->first_lines)) ==
		       sizeof(stamp->first_lines);
}

static struct bytes map_own_file(const char *path)
{
	AUTO_CLOSE int fd = file_is_own(path) ? file_open_regular(path) : -1;
	size_t size = lseek(fd, 0, SEEK_END);
	void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	return start == MAP_FAILED ? bytes_of(NULL, 0) : bytes_of(start, size);
}

bool kallsyms_cache_load(struct kallsyms *image)
{
	AUTO_FREE char *path = cache_path("kallsyms", false);
	struct stamp stamp;

	image->mapping = map_own_file(path);
	struct cursor in = cursor_of(image->mapping, false);
	uint64_t checksum = cursor_u64(&in);
	struct bytes checked = bytes_of(in.at, cursor_left(&in));
	struct bytes stored = cursor_bytes(&in, sizeof(stamp));
	uint64_t count = cursor_u64(&in), names_size = cursor_u64(&in);
	struct bytes entries = cursor_array(&in, count, sizeof(struct kallsyms_entry));
	struct bytes names = cursor_bytes(&in, names_size);

	if (in.overrun || !names.size || names.data[names.size - 1] || !make_stamp(&stamp) ||
	    !bytes_equal(stored, bytes_of(&stamp, sizeof(stamp))) ||
	    checksum != libdeflate_crc32(0, checked.data, checked.size)) {
		kallsyms_release(image);
		return false;
	}
	image->entries.items = (struct kallsyms_entry *)entries.data;
	image->entries.count = count;
	image->names = (struct buffer){ .data = (char *)names.data, .size = names.size };
	return true;
}

/* The symbols of modules and of generated code lie on either side of the image's, and change. */
static struct bytes image_entries(const struct kallsyms *symbols)
{
	const struct kallsyms_entry *first = symbols->entries.items;
	size_t count = symbols->entries.count;

	for (; count && first->is_in_module; count--)
		first++;
	while (count && first[count - 1].is_in_module)
		count--;
	return bytes_of(first, count * sizeof(*first));
}

static bool write_cache(int fd, const struct stamp *stamp, struct bytes entries, struct bytes names)
{
	const uint64_t sizes[] = { entries.size / sizeof(struct kallsyms_entry), names.size };
	uint64_t checksum = 0;
	const struct bytes parts[] = { bytes_of(&checksum, sizeof(checksum)),
				       bytes_of(stamp, sizeof(*stamp)),
				       bytes_of(sizes, sizeof(sizes)), entries, names };

	for (size_t i = 1; i < COUNT_OF(parts); i++)
		checksum = libdeflate_crc32(checksum, parts[i].data, parts[i].size);
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (!file_write_all(fd, parts[i]))
			return false;
	return true;
}

void kallsyms_cache_store(const struct kallsyms *symbols)
{
	struct bytes entries = image_entries(symbols);
	struct stamp stamp;
	AUTO_FREE char *path =
		entries.size && make_stamp(&stamp) ? cache_path("kallsyms", true) : NULL;
	AUTO_FREE char *unfinished = path ? xasprintf("%s.XXXXXX", path) : NULL;
	AUTO_CLOSE int fd = unfinished ? mkostemp(unfinished, O_CLOEXEC) : -1;

	if (fd >= 0 && (!write_cache(fd, &stamp, entries, buffer_bytes(&symbols->names)) ||
			rename(unfinished, path)))
		unlink(unfinished);
}
