# CPUs that come online during a recording. Only CPUs 0 and 1 are online when each test starts.
load guest

setup_file() {
	KERNEL_OPTIONS=maxcpus=2 boot -smp 3
}

CALLS=syscalls:sys_enter_getppid

online() { echo "echo $2 >/sys/devices/system/cpu/cpu$1/online"; }
hits() { pfx-filter -q --comms counts | columns event,cpu | grep getppid | cut -f2 | uniq -c | xargs; }

# await CPU: waits until the recorder has opened it, and so reports the name of a program there.
await() { echo "until grep -q seen$1 raw; do taskset -c $1 ./seen$1 calls 1; sleep 0.1; done"; }

# record OPTIONS SCRIPT: prints the recording of a script, and takes CPU 2 offline again.
record() {
	guest_program counts
	printf '%s\n' "$2" >script
	guest_copy script
	guest "cp counts seen1; cp counts seen2; pfx-record $1 --duration 60 sh script >raw; $(online 2 0); cat raw"
}

@test "a task is recorded on a new CPU from its first moment there" {
	equal "$(record "-e $CALLS --sample-cpu" "$(online 2 1); taskset -c 2 ./counts calls 10" | hits)" '10 2'
}

@test "-a records a CPU that comes online" {
	equal "$(record "-a -e $CALLS" "$(online 2 1); $(await 2); taskset -c 2 ./counts calls 10" | hits)" '10 2'
}

@test "-a records a CPU that goes and comes back, and its counts go on" {
	script="taskset -c 1 ./counts calls 10; $(online 1 0); $(online 1 1); $(await 1); taskset -c 1 ./counts calls 20"
	record "-a -e '{$CALLS,syscalls:sys_exit_getppid}:S'" "$script" >raw
	equal "$(pfx-filter -q --comms counts <raw | columns event,cpu,period | grep enter | uniq -c | xargs)" "30 $CALLS 1 1"
}
