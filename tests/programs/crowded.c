/* crowded mappings|names: makes much of what a reader must not keep a copy of for ever. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each child changes its own copy of a large address space. */
static void fork_with_many_mappings(const char *path)
{
	int fd = open(path, O_RDONLY);

	for (int i = 0; i < 20000; i++)
		(void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	for (int i = 0; i < 200; i++) {
		if (!vfork()) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			execl("/bin/true", "true", NULL);
			_exit(1);
		}
		wait(NULL);
	}
}

/* Gives a few addresses ever new names, in bursts. */
static void recycle_names(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w"), *to_remove = fopen("maps", "w");

	fprintf(to_remove, "%s\n", path);
	for (int i = 1; i <= 300000; i++) {
		fprintf(map, "%p 40 function_%0200d\n", code + i % 64 * 64, i);
		if (i % 10000 == 0 && !fflush(map))
			usleep(30000);
	}
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "mappings"))
		fork_with_many_mappings(argv[0]);
	else
		recycle_names();
	return 0;
}
