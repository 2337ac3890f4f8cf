/* Asks the kernel directly, so that BPF code has the right names in a build without libbpf too. */
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf.h"

/* Passes the arguments up to the member `last`. The kernel takes the rest for zeros. */
#define ASK_KERNEL(command, arguments, last)                                                       \
	((int)syscall(SYS_bpf, command, arguments,                                                 \
		      offsetof(union bpf_attr, last) + sizeof((arguments)->last)))

static void add_program(struct map *sizes, uint32_t id)
{
	enum { FUNCTIONS_MAX = 256 }; /* the verifier's limit */
	uint64_t starts[FUNCTIONS_MAX] = {};
	uint32_t lengths[FUNCTIONS_MAX] = {};
	struct bpf_prog_info info = {
		.nr_jited_ksyms = FUNCTIONS_MAX,
		.jited_ksyms = (uintptr_t)starts,
		.nr_jited_func_lens = FUNCTIONS_MAX,
		.jited_func_lens = (uintptr_t)lengths,
	};
	union bpf_attr opening = { .prog_id = id };
	AUTO_CLOSE int fd = ASK_KERNEL(BPF_PROG_GET_FD_BY_ID, &opening, prog_id);
	union bpf_attr query = {
		.info = { .bpf_fd = fd, .info_len = sizeof(info), .info = (uintptr_t)&info },
	};

	/* The kernel clears the pointers for a user who may not see addresses. */
	if (ASK_KERNEL(BPF_OBJ_GET_INFO_BY_FD, &query, info) || !info.jited_ksyms ||
	    !info.jited_func_lens)
		return;
	for (size_t i = 0; i < MIN(info.nr_jited_ksyms, FUNCTIONS_MAX); i++)
		if (lengths[i])
			map_put(sizes, starts[i], 0, lengths[i]);
}

void bpf_add_code_sizes(struct map *sizes)
{
	for (union bpf_attr step = { .start_id = 0 };
	     !ASK_KERNEL(BPF_PROG_GET_NEXT_ID, &step, next_id); step.start_id = step.next_id)
		add_program(sizes, step.next_id);
}
