/* Keeps the calls of close() whose descriptor is marked in a map, and sends its own record too. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 10);
	__type(key, __u32);
	__type(value, __u32);
} wanted SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} out SEC(".maps");

SEC("tracepoint/syscalls/sys_enter_close")
int on_close(__u64 *event)
{
	__u32 index = event[2] - 1000, *value = bpf_map_lookup_elem(&wanted, &index);
	char text[12] = "closed 0";

	if (!value || !*value)
		return 0;
	text[7] += index;
	bpf_perf_event_output(event, &out, BPF_F_CURRENT_CPU, text, sizeof(text));
	return 1;
}

char LICENSE[] SEC("license") = "GPL";
