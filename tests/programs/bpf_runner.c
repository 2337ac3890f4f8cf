/* Loads a long BPF program and, once the file "go" exists, a second one. Then it runs both. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long load(const char *name, int length)
{
	static struct bpf_insn steps[4000] = { { BPF_ALU64 | BPF_MOV, .imm = 3 } };
	union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = length,
				.insns = (long)steps,
				.license = (long)"GPL" };

	for (int i = 1; i < length - 1; i++)
		steps[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL, .imm = 1000003 };
	steps[length - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static long run(long program, int times)
{
	static union bpf_attr attr;
	static char packet[64];

	attr.test.prog_fd = program;
	attr.test.data_in = (long)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = times;
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr));
}

int main(void)
{
	long older = load("older", 3000);

	creat("loaded", 0600);
	while (access("go", F_OK))
		usleep(1000);
	long newer = load("newer", 300);

	return run(older, 30000) || usleep(200000) || run(newer, 300000);
}
