# More CPUs than a 64-bit mask holds, some of which are offline.
load guest

# Only CPUs 0, 1, 64 and 65 are ever online, as qemu is slow with more.
setup_file() {
	KERNEL_OPTIONS=maxcpus=2 boot -smp 66
	guest 'for n in 64 65; do echo 1 >/sys/devices/system/cpu/cpu$n/online; done'
}

RECORD='pfx-record -e syscalls:sys_enter_getppid --sample-cpu'

# on CPU...: a command that makes 10 system calls on each.
on() { echo "sh -c 'for n in $*; do taskset -c \$n ./counts calls 10; done'"; }
hits() { pfx-filter --comms counts | columns cpu | uniq -c | xargs; }

@test "every online CPU is recorded, in the order of time" {
	guest_program counts
	equal "$(guest 'cat /sys/devices/system/cpu/online')" 0-1,64-65
	for target in '' -a; do
		equal "$(guest "$RECORD $target $(on 65 0 64 1)" | hits)" '10 65 10 0 10 64 10 1'
	done
}

@test "-C picks CPUs, and refuses one that is offline" {
	guest_program counts
	equal "$(guest "$RECORD -C 1,65 $(on 65 0 64 1)" | hits)" '10 65 10 1'
	refuses 2 7 guest "$RECORD -C 7 true"
}

@test "a CPU that goes offline keeps its samples" {
	guest_program counts
	equal "$(guest "$RECORD -a sh -c 'taskset -c 64 ./counts calls 10
		echo 0 >/sys/devices/system/cpu/cpu64/online; taskset -c 1 ./counts calls 10'" | hits)" '10 64 10 1'
	guest 'echo 1 >/sys/devices/system/cpu/cpu64/online'
}
