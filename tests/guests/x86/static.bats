# The static tools on an old kernel that has no PMU, in a system that has no shared library.
load ../guest

@test "cycles falls back to a software clock, and says so" {
	guest_program chain
	equal "$(guest 'uname -r | cut -d. -f1,2; find / -xdev -name "*.so*"')" 5.10
	guest 'pfx-record -e cycles ./chain | pfx-symbolize -z' 2>notices | pfx-fmt >out
	has "$(<notices)" 'cannot sample cycles'
	all_match ' leaf' '^ +chain .*-clock: +[0-9a-f]+ leaf\\+0x[0-9a-f]+ \\(/work/chain\\)$' <out
}

@test "a recording has build ids, although the kernel gives none" {
	guest_program chain
	guest 'pfx-record ./chain' >raw
	has "$(pfx-decode --buildids raw)" "$(readelf -n chain | sed -n 's/.*Build ID: //p') /work/chain"
}

@test "a running process is attached to, with all of its threads" {
	guest_program counts
	guest './counts threads 10 & until [ -e half ]; do sleep 0.05; done
		pfx-record -e syscalls:sys_enter_getppid -p $! sh -c "touch go; while kill -0 $!; do sleep 0.05; done"' >raw
	equal "$(columns tid raw | sort -u | wc -l)" 10
}
