/* Prints every field of every sample, and every answer. It keeps every other one. */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

#define SHOW(value) printf(" %s=%llx", #value, (unsigned long long)(value))

static void show_bytes(const char *what, const void *data, long size)
{
	printf(" %s=", what);
	for (long i = 0; data && i < size; i++)
		printf("%02x", ((const unsigned char *)data)[i]);
}

static void show_place(const char *what, const struct perf_dlfilter_al *al)
{
	printf("\n%s:", what);
	if (!al)
		return;
	printf(" %s %s %s", al->sym ?: "-", al->dso ?: "-", al->comm ?: "-");
	SHOW(al->symoff), SHOW(al->addr), SHOW(al->sym_start), SHOW(al->sym_end);
	SHOW(al->sym_binding), SHOW(al->is_64_bit), SHOW(al->is_kernel_ip), SHOW(al->filtered);
	show_bytes("build id", al->buildid, al->buildid_size);
}

static void show_code(void *ctx, __u64 ip)
{
	unsigned char code[8];
	__u32 length = 0, line = 0;
	const __u8 *instruction = perf_dlfilter_fns.insn(ctx, &length);
	const char *file = perf_dlfilter_fns.srcline(ctx, &line);

	show_bytes("insn", instruction, length);
	show_bytes("code", code, perf_dlfilter_fns.object_code(ctx, ip, code, sizeof(code)));
	printf(" %s:%u", file ?: "-", line);
}

int start(void **data, void *ctx)
{
	int count;
	char **args = perf_dlfilter_fns.args(ctx, &count);

	printf("start %d %s %p\n", count, count ? args[0] : "", perf_dlfilter_fns.resolve_ip(ctx));
	*data = count ? args[0] : NULL;
	return 0;
}

int stop(void *data, void *ctx)
{
	printf("stop %p\n", perf_dlfilter_fns.attr(ctx));
	return 0;
}

int filter_event_early(void *data, const struct perf_dlfilter_sample *s, void *ctx)
{
	printf("%s", s->event);
	SHOW(s->ins_lat), SHOW(s->p_stage_cyc), SHOW(s->ip), SHOW(s->pid), SHOW(s->tid);
	SHOW(s->time), SHOW(s->addr), SHOW(s->id), SHOW(s->stream_id), SHOW(s->period);
	SHOW(s->weight), SHOW(s->transaction), SHOW(s->insn_cnt), SHOW(s->cyc_cnt), SHOW(s->cpu);
	SHOW(s->flags), SHOW(s->data_src), SHOW(s->phys_addr), SHOW(s->data_page_size);
	SHOW(s->code_page_size), SHOW(s->cgroup), SHOW(s->cpumode), SHOW(s->addr_correlates_sym);
	SHOW(s->misc), SHOW(s->machine_pid), SHOW(s->vcpu);
	SHOW(perf_dlfilter_fns.attr(ctx)->sample_type);
	show_bytes("raw", s->raw_data, s->raw_size);
	show_bytes("branches", s->brstack, (long)(s->brstack_nr * sizeof(*s->brstack)));
	show_bytes("chain", s->raw_callchain, (long)s->raw_callchain_nr * 8);
	putchar('\n');
	return 0;
}

int filter_event(void *data, const struct perf_dlfilter_sample *s, void *ctx)
{
	static int count;

	/* Elsewhere pfx may know more than perf does. */
	if (data && strcmp(perf_dlfilter_fns.resolve_ip(ctx)->sym ?: "", "leaf") != 0)
		return 1;
	show_place("ip", perf_dlfilter_fns.resolve_ip(ctx));
	show_place("addr", perf_dlfilter_fns.resolve_addr(ctx));
	for (__u64 i = 0; i < s->raw_callchain_nr && i < 4; i++) {
		struct perf_dlfilter_al al = { .size = sizeof(al) };

		SHOW(perf_dlfilter_fns.resolve_address(ctx, s->raw_callchain[i], &al));
		show_place("frame", &al);
	}
	if (data && s->cpumode == PERF_RECORD_MISC_USER)
		show_code(ctx, s->ip);
	putchar('\n');
	return count++ % 2;
}
