# Call chains of a known program, by frame pointers and from stack dumps.
load guest

@test "frame pointers give every caller" {
	guest_program chain
	guest 'pfx-record -g ./chain | pfx-symbolize' | columns callchain >out
	all_match 'middle;leaf$' ';main;outer;middle;leaf$' <out
}

@test "stack dumps give every caller without frame pointers, with inline frames" {
	guest_program chain -fomit-frame-pointer
	guest 'pfx-record --call-graph dwarf -F 999 ./chain | pfx-symbolize' | columns callchain >out
	all_match 'leaf$' '^_start;.*;main;outer;middle;inlined_step;leaf$' <out
}

@test "stack dumps unwind through a signal handler and the vDSO" {
	guest_program chain -fomit-frame-pointer
	guest 'pfx-record --call-graph dwarf -F 999 ./chain signal | pfx-symbolize' | columns callchain >out
	all_match 'leaf$' '^_start;.*;main;outer;.*;handler;middle;inlined_step;leaf$' <out
	guest 'pfx-record --call-graph dwarf -F 999 ./chain vdso | pfx-symbolize' | columns dso,callchain >out
	all_match '^.vdso' '\t_start;.*;main;' <out
}

@test "a system call's chain has the kernel's frames after the program's" {
	guest_program counts
	guest 'pfx-record -e syscalls:sys_enter_getppid --call-graph dwarf ./counts calls 5 |
		pfx-symbolize' | pfx-filter -e 'syscalls:*' | columns callchain | all_match . '^_start;.*;main;syscall'
	guest 'pfx-record --call-graph dwarf -F 999 ./counts calls 1500000 | pfx-symbolize' | columns callchain |
		all_match 'sys_getppid' '^_start;.*;main;syscall;(el0t_64_sync|entry_SYSCALL_64)'
}

@test "frame pointers give the caller of a function without a frame, once" {
	guest_program frameless -O2 -fno-omit-frame-pointer -Wl,-z,now
	guest 'pfx-record -g --user-callchains sh -c "./frameless; ./frameless; ./frameless" | pfx-symbolize' | columns callchain >out
	all_match 'leaf$|inner$|outer$' ';main;outer(;inner(;leaf)?)?$' <out
	all_match ';fill;' ';main;fill;[^;]*$' <out # memset, which has no name in a stripped libc
	all_match 'getppid$' ';main;ask;[^;]*$' <out
}

# This takes the stack dumps of all processes, so it is not tried on the host.
@test "a whole machine's waits have their lengths, and a process waits no more after its exit" {
	guest_program waits
	guest 'cp waits brief; pfx-record -q --off-cpu -F 99 -a sh -c "./brief; ./waits known >log" |
		pfx-symbolize -q' | pfx-fmt -q --format folded >stacks
	weight() { awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { printf "%.0f\n", sum }' stacks; }
	measured=$(guest 'cat log' | awk '$1 == "long_wait" { print $2 }')
	found=$(weight '^waits;.*;long_wait;') brief=$(weight '^brief;')
	echo "measured $measured, found $found, brief $brief"
	((found * 100 > measured * 95 && found * 100 < measured * 105))
	((brief > 0 && brief < measured))
}
