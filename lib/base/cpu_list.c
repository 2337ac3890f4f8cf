#include "base/cpu_list.h"

#include "base/text.h"

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(load_u32(a), load_u32(b));
}

struct error *cpu_list_parse(void *target, const char *text)
{
	u32_vec *cpus = target;
	AUTO_FREE char *copy = xstrdup(text);
	size_t kept = 0;

	for (char *rest = copy, *range; (range = strtok_r(rest, ", ", &rest));) {
		const char *from = strsep(&range, "-");
		uint64_t first, last;

		if (!text_parse_u64(from, &first) || !text_parse_u64(range ?: from, &last) ||
		    last < first || last >= CPUS_MAX)
			return error_new("'%s' is not a list of CPUs, such as 0-3,8", text);
		while (first <= last)
			vec_push(cpus, first++);
	}
	vec_sort(cpus, compare_cpus);
	vec_each(cpu, cpus)
		if (!kept || *cpu != cpus->items[kept - 1])
			cpus->items[kept++] = *cpu;
	cpus->count = kept;
	return kept ? NULL : error_new("the list of CPUs is empty");
}

bool cpu_list_has(const u32_vec *cpus, uint32_t cpu)
{
	return cpus->count && bsearch(&cpu, cpus->items, cpus->count, sizeof(cpu), compare_cpus);
}
