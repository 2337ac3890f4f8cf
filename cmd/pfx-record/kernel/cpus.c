#include "cpus.h"

#include <unistd.h>

#include "os/file.h"

static void add_list(const char *name, u32_vec *cpus)
{
	AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/%s", name);

	if (text)
		error_destroy(cpu_list_parse(cpus, text));
}

void cpus_add_online(u32_vec *cpus)
{
	add_list("online", cpus);
	if (cpus->count)
		return;
	for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
		vec_push(cpus, cpu);
}

void cpus_add_present(u32_vec *cpus)
{
	cpus_add_online(cpus);
	add_list("present", cpus);
}
