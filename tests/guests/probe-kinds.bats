# Kernel probes, and the return probes and field types that depend on the architecture.
load guest

values() { pfx-filter -q -i raw -e "$1" | columns "$2" | xargs; }

@test "a kernel function's arguments and result, with types from BTF and from terms" {
	guest 'pfx-record -e kprobe:do_sys_openat2/arg2=string/,kretprobe:filename_lookup sh -c "cat /no/such; chmod 0 /no/such; true"' >raw
	has "$(pfx-fmt -q raw | grep kprobe:do_sys_openat2)" 'arg1=-100 arg2="/no/such" arg3=0x'
	has "$(values 'kretprobe:*' trace.retval)" -2
	equal "$(guest 'wc -l </sys/kernel/tracing/kprobe_events')" 0
	refuses 2 "did you mean 'do_exit'" guest 'pfx-record -e kprobe:do_exitt true'
}

@test "each entry of a kernel function has its return" {
	guest_program counts
	guest "pfx-record -e 'kprobe:__[ax]*64_sys_getppid,kretprobe:__[ax]*64_sys_getppid' ./counts calls 20" >raw
	equal "$(columns event raw | cut -d: -f1 | xargs -n2 | uniq -c | xargs)" '20 kprobe kretprobe'
	read -r entry exit _ <<<"$(columns trace.__call_sp raw | xargs)"
	equal $((exit - entry)) "$([ "$GUEST" = x86 ] && echo 8 || echo 0)"
	equal "$(pfx-filter -i raw --durations | columns duration | grep -c '^[1-9]')" 20
}

@test "the returns that the kernel misses are counted" {
	guest_cc sleepers -pthread -xc - <<<'#include <pthread.h>
		#include <unistd.h>
		static int ends[2];
		static void *wait_for_end(void *unused) { return (void *)read(ends[0], &unused, 1); }
		int main(void) {
			pthread_t thread;
			pthread_attr_t small;
			if (pipe(ends) || pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 1 << 17)) return 1;
			for (int i = 0; i < 4300; i++) if (pthread_create(&thread, &small, wait_for_end, 0)) return 1;
			usleep(500000);
		}'
	guest 'pfx-record -e kretprobe:pipe_read ./sleepers' 2>notices >raw
	grep -E 'the kernel missed [0-9]{3} hits of kretprobe:pipe_read' notices
}

@test "a user function's returns, by each way that it is left" {
	for flags in '' "$([ "$GUEST" = x86 ] && echo -fcf-protection || echo -mbranch-protection=standard)"; do
		guest_program returns ${flags:+"$flags"}
		guest "pfx-record -e $(printf 'uretprobe:./returns:%s\n' tail cases split jumps yields deep | paste -sd,) ./returns" >raw
		equal "$(values '*tail' trace.retval)" '0 -101 2 -103 4 -105 6 -107 8 -109'
		equal "$(values '*cases' trace.retval)" '10 11 12 13 14 15 16 -1 -1 -1'
		equal "$(values '*split' trace.retval)" '0 1 2 -3 4 5 6 7 8 9'
		equal "$(values '*jumps' trace.retval)" '0 2 4 6 8'
		equal "$(values '*yields' trace.retval | wc -w)" 19
		equal "$(values '*deep' trace.retval)" "$(echo {0..999})"
	done
	refuses 2 'through a pointer' guest 'pfx-record -e uretprobe:./returns:indirect true'
}

@test "a user function's arguments, in registers and on the stack" {
	guest_program typed -O0
	guest 'pfx-record -e uprobe:./typed:mixed/arg4=string/,uprobe:./typed:many ./typed' >raw
	has "$(pfx-fmt -q raw)" 'arg1=-1 arg2=200 arg3=-5000000000 arg4="select 1" arg5=-4'
	equal "$(values '*many' trace.arg7,trace.arg8,trace.arg9)" '7 8 -9'
}

@test "system calls and a user function's calls are paired" {
	guest_program calls
	guest "pfx-record -e 'raw_syscalls:*' ./calls restart" >raw
	equal "$(pfx-filter -i raw --durations | columns syscall,errno | tail -4 | xargs)" 'read ERESTARTSYS write rt_sigreturn read'
	guest 'pfx-record -e uprobe:./calls:descend,uretprobe:./calls:descend ./calls jump' >raw
	equal "$(pfx-filter -q -i raw --durations | columns trace.arg1,trace.retval | head -4 | xargs)" '7 7 6 6 5 5 7 7'
}
