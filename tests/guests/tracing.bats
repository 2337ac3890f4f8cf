# Tracepoints, groups and user probes, on programs that do something an exact number of times.
load guest

@test "a tracepoint has every hit, with its fields and a filter" {
	guest_program counts
	guest "pfx-record -e syscalls:sys_enter_close --filter 'fd >= 1002' ./counts closes 5" >raw
	equal "$(columns trace.fd raw | xargs)" '1002 1003 1004'
	has "$(guest 'pfx-record -e sched:sched_process_exec ./counts calls 1' | pfx-fmt)" 'filename=./counts pid='
}

@test "each member of a group has every hit, in children too" {
	guest_program counts
	guest "pfx-record -e '{syscalls:sys_enter_getppid,syscalls:sys_exit_getppid}' ./counts forked-calls 50" >raw
	equal "$(columns event raw | sort | uniq -c | xargs)" '100 syscalls:sys_enter_getppid 100 syscalls:sys_exit_getppid'
}

@test "a function's arguments and result, and a marker's" {
	guest_program probed
	guest 'pfx-record -e uprobe:./probed:add,uretprobe:./probed:add,sdt:./probed:shop:sale ./probed' >raw
	values() { pfx-filter -i raw -e "$1" | columns "$2" | sort -n | uniq -c | xargs; }
	equal "$(values 'uprobe*' trace.arg1,trace.arg2)" "$(printf '3 %d -2\n' {0..9} | xargs)"
	equal "$(values 'uretprobe*' trace.retval)" "$(printf '3 %d\n' {-2..7} | xargs)"
	equal "$(values 'sdt*' trace.arg1,trace.arg3)" "$(printf '3 %d 7\n' {-9..0} | xargs)"
	equal "$(values 'sdt*' trace.arg2)" "$(printf '3 %d\n' {-2..7} | xargs)"
	equal "$(guest 'wc -l </sys/kernel/tracing/uprobe_events')" 0
	# Above, arm64's compiler describes the variable by a local label; here, by its own name.
	guest_program probed -fdata-sections
	guest 'pfx-record -e sdt:./probed:shop:sale ./probed' >raw
	equal "$(values 'sdt*' trace.arg2)" "$(printf '3 %d\n' {-2..7} | xargs)"
}
