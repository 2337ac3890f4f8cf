#include "symtab/vdso32.h"

#ifdef __x86_64__

#include <asm/prctl.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/procfs.h"

enum { PAGE = 4 * KIB, ROOM = 64 * PAGE };

/*
 * Runs in a child of a process with threads, so it allocates nothing. The kernel maps a vDSO only
 * into a process that has none, and puts it after some pages of data.
 */
static void swap_vdso_and_write(char *maps, int out)
{
	struct procfs_mapping mapping;
	long room =
		syscall(SYS_mmap, 0L, (long)ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

	while (procfs_next_mapping(&maps, &mapping))
		if (starts_with(mapping.path, "[vdso") || starts_with(mapping.path, "[vvar"))
			syscall(SYS_munmap, mapping.start, mapping.end - mapping.start);
	if (syscall(SYS_munmap, room, (long)ROOM) ||
	    syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, room) < 0)
		return;
	/* This fails harmlessly for the pages that cannot be read. */
	for (long page = room; page < room + ROOM; page += PAGE)
		syscall(SYS_write, out, page, (long)PAGE);
}

struct elf_file *vdso32_open(void)
{
	AUTO_FREE char *maps = file_read_text("/proc/self/maps");
	AUTO_CLOSE int fd = file_in_memory("vdso32", bytes_of(NULL, 0));
	AUTO(buffer_release) struct buffer pages = {};
	/* Unlike that of fork(), this child sends no SIGCHLD, and no other wait() takes it. */
	pid_t child = maps && fd >= 0 ? (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L) : -1;

	if (child < 0)
		return NULL;
	if (!child) {
		swap_vdso_and_write(maps, fd);
		syscall(SYS_exit, 0);
	}
	while (waitpid(child, NULL, __WALL) < 0 && errno == EINTR)
		;
	if (lseek(fd, 0, SEEK_SET) || !file_read_rest(fd, &pages))
		return NULL;
	for (size_t at = 0; at + PAGE <= pages.size; at += PAGE)
		if (!memcmp(pages.data + at, ELFMAG, SELFMAG))
			return elf_file_from_bytes("[vdso]",
						   bytes_of(pages.data + at, pages.size - at));
	return NULL;
}

#else

struct elf_file *vdso32_open(void)
{
	return NULL;
}

#endif
