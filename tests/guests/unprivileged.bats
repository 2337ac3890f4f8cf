# A user without privileges, under each value of perf_event_paranoid.
load guest

paranoid() { guest "echo $1 >/proc/sys/kernel/perf_event_paranoid"; }

@test "Debian's default refuses, and the message names the setting" {
	paranoid 3
	refuses 1 perf_event_paranoid guest_as_user 'pfx-record true'
}

@test "at 2, a user's own program is recorded, without the kernel" {
	paranoid 2 && guest_program chain -fomit-frame-pointer
	guest_as_user 'pfx-record --call-graph dwarf -F 999 ./chain | pfx-symbolize' 2>notices | columns callchain >out
	all_match 'leaf$' ';main;outer;middle;inlined_step;leaf$' <out
	has "$(<notices)" 'user space only'
	refuses 1 perf_event_paranoid guest_as_user 'pfx-record -a true'
}

@test "at 1, the kernel's share is recorded and named too" {
	paranoid 1 && guest_program counts
	guest_as_user 'pfx-record -g ./counts calls 500000 | pfx-symbolize' | columns callchain |
		all_match sys_getppid ';(el0t_64_sync|entry_SYSCALL_64)'
}
