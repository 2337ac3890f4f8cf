# pfx-record: targets, counts, signals and files.
load helpers

CALLS=syscalls:sys_enter_getppid

count() { columns tid "$@" | wc -l; }

has_samples() { (($(count "$1" 2>/dev/null || true) > 0)); }

# A command that lets the last program in the background go on, and waits for its end.
go_and_wait() { echo "touch go; tail -s 0.05 --pid $! -f /dev/null"; }

# A command that waits up to 20 seconds for another to succeed. In it, $PPID is the recorder.
wait_until() { echo "(for _ in \$(seq 2000); do $1 && exit; sleep 0.01; done; false)"; }

# bats test_tags=threads
@test "the whole pipeline names a program's hot function" {
	needs_recording && program chain
	gcc -shared -fPIC -o keep.so "$TESTS/bench/keep-symbol.c"
	# The filter keeps any name with that word in it, and the kernel has some.
	pfx-record -e cycles ./chain | pfx-filter keep.so --dlarg leaf | pfx-symbolize | pfx-fmt |
		grep -v 'leaf.* (\[kernel' | all_match . ' leaf\\+0x[0-9a-f]+ \\(.*/chain\\)$'
}

@test "perf reads what pfx-record writes" {
	needs_recording && needs perf && program chain
	for options in -g -z '--call-graph dwarf'; do
		# shellcheck disable=SC2086
		pfx-record -q -e cpu-clock $options ./chain >raw
		equal "$(perf script -i - -G -F tid <raw | wc -l)" "$(count raw)"
		has "$(perf report -i - --stdio <raw)" leaf
	done
	perf script -i - --no-inline -F ip,sym <raw | awk -v RS= '{ gsub(/\n/, " "); print }' |
		grep -cE ' leaf\s.* middle\s.* outer\s.* main'
}

@test "N page faults, system calls and breakpoint hits give N samples" {
	needs_tracefs && program counts -no-pie
	pfx-record -e page-faults:u -c 1 ./counts faults 1000 >raw
	equal "$(pfx-symbolize raw | columns sym | grep -c touch_pages)" 1001
	equal "$(pfx-record -e $CALLS ./counts calls 50000 | count)" 50000
	equal "$(pfx-record -e $CALLS -c 10 taskset -c 0 ./counts calls 1000 | count)" 100
	equal "$(pfx-record -e "mem:$(address_of counts watched)/8:w:u" ./counts writes 777 | count)" 777
}

@test "children are followed, unless --no-inherit" {
	needs_tracefs && program counts
	equal "$(pfx-record -e $CALLS ./counts forked-calls 100 | count)" 200
	equal "$(pfx-record -i -e $CALLS ./counts forked-calls 100 | count)" 100
}

@test "a leader's samples carry its group's counts" {
	needs_tracefs && program counts
	pfx-record -e "{raw_syscalls:sys_exit/period=100/,$CALLS}:S" taskset -c 0 ./counts calls 1000 >raw
	equal "$(columns event,period raw | grep getppid | sed -n 3p)" "$CALLS"$'\t100'
}

@test "attaching misses none of 2,000 threads, half of which start meanwhile" {
	needs_tracefs && program counts
	background ./counts threads 2000
	eventually test -e half
	pfx-record -e $CALLS -p $! -- sh -c "$(go_and_wait)" >raw
	equal "$(columns tid raw | sort -u | wc -l) $(count raw)" '2000 2000'
}

@test "an attached process is named, and is left running" {
	needs_recording && program counts
	background ./counts seconds 30
	for target in -p -t; do
		pfx-record -e cpu-clock:u $target $! --duration 0.3 | pfx-symbolize | columns comm,sym >out
		has "$(cat out)" $'counts\tspin'
	done
	kill -0 $!
}

@test "-a, -C and -G see their workload" {
	needs_tracefs && program counts
	mv counts mine$$
	mine() { pfx-record -e $CALLS "$@" | columns comm | { grep -c mine$$ || true; }; }
	equal "$(mine -a ./mine$$ calls 100)" 100
	equal "$(mine -C 0 taskset -c 0 ./mine$$ calls 100)" 100
	needs_two_cpus
	pfx-record -e $CALLS -C 1 taskset -c 0 ./mine$$ calls 100 | columns comm >out
	run -1 grep mine$$ out
	group=$(findmnt -nft cgroup -O perf_event -o TARGET || findmnt -nft cgroup2 -o TARGET)/pfx$$
	mkdir "$group" || skip "needs to make a cgroup"
	found=$(mine -G pfx$$ sh -c "./mine$$ calls 5; echo 0 >$group/cgroup.procs; ./mine$$ calls 30")
	rmdir "$group"
	equal "$found" 30
}

@test "-D skips the start" {
	needs_tracefs && program counts
	start=$("$PYTHON" -c 'import time; print(time.monotonic())')
	# The calls go on from the start until one is seen.
	pfx-record -q -e $CALLS -k monotonic -D 500 sh -c "$(wait_until './counts calls 1 && [ -s seen ]')" |
		pfx-filter --comms counts | columns time >seen
	awk -v start="$start" '$1 < start + 0.5 { early++ } END { exit early || !NR }' seen
}

@test "--filter and --exclude-perf act in the kernel" {
	needs_tracefs && program counts
	equal "$(pfx-record -e syscalls:sys_enter_close --filter 'fd >= 1090' ./counts closes 100 | count)" 10
	noting_pid() { echo $BASHPID >>pids && exec "$@"; }
	noting_pid pfx-record -a -e raw_syscalls:sys_enter --exclude-perf ./counts calls 10 | noting_pid pfx-decode |
		columns pid,comm >out
	has "$(cat out)" counts
	equal "$(wc -l <pids) $(cut -f1 out | grep -cxFf pids)" '2 0'
}

# bats test_tags=threads
@test "--overwrite keeps the latest samples, for SIGUSR2 and the end" {
	needs_tracefs && program counts
	pfx-record --overwrite -m 4 -e syscalls:sys_enter_close taskset -c 0 ./counts closes 5000 >raw
	(($(count raw) < 1000))
	equal "$(columns trace.fd raw | tail -1)" 5999
	background pfx-record --overwrite -e $CALLS -o flight sh -c './counts calls 7; touch did; exec sleep 30'
	eventually test -e did
	kill -USR2 $!
	eventually has_samples flight
	kill -INT $!
	wait $!
	equal "$(columns comm flight | grep -c counts)" 7
}

# bats test_tags=threads,promise:live
@test "a sample is printed though nothing follows it" {
	needs_tracefs && program counts
	mkfifo printed
	# The command must wait without forking, or the records of its children would push the sample out.
	for z in '' -z; do
		pfx-record $z -e $CALLS bash -c 'exec 5<>printed; ./counts calls 1; read -rt 20 -u 5' |
			pfx-decode $z | pfx-filter --comms counts | pfx-symbolize $z | pfx-fmt |
			{ head -n 1 >out && echo 1<>printed && cat >/dev/null; }
		has "$(cat out)" $CALLS
		rm out
	done
}

# bats test_tags=threads,promise:notices
@test "a slow reader loses nothing, and the kernel's losses are counted" {
	needs_tracefs && program counts
	# Each burst fits in a ring, and all of them fit only in the backlog.
	is_drained=$(wait_until '! grep -q "State:.[RD]" /proc/$PPID/task/*/status')
	equal "$(pfx-record -e $CALLS --filter 'comm == "counts"' sh -c \
		"for i in \$(seq 30); do ./counts calls 10000; $is_drained; done; touch ended" |
		{ eventually test -e ended && count; })" 300000
	pfx-record -m 1 -e $CALLS sh -c 'kill -STOP $PPID; ./counts calls 5000; kill -CONT $PPID' >raw 2>err
	lost=$(sed -n 's/.* \([0-9]*\) lost.*/\1/p' err)
	((lost > 0 && lost + $(count raw) >= 5000))
	has "$(<err)" 'use a larger -m'
	has "$(pfx-fmt raw 2>&1 >/dev/null)" "$lost samples were lost while recording, which can also cost names"
}

@test "the command's output and status are its own" {
	needs_recording
	run -7 --separate-stderr sh -c "pfx-record -q sh -c 'echo hello; exit 7' >raw"
	equal "${stderr?}" hello
	pfx-decode raw >/dev/null
	equal "$(pfx-record -q -o file echo hello)" hello
	refuses 1 'no-such-program' pfx-record no-such-program
}

# bats test_tags=threads,promise:closed-output
@test "Ctrl-C, SIGTERM and a closed output end the recording and the command" {
	needs_recording && program counts
	for signal in INT TERM; do
		background pfx-record -e cpu-clock ./counts seconds 60 >raw
		eventually has_samples raw
		child=$(pgrep -P $!)
		kill -$signal $!
		wait $!
		pfx-decode raw >/dev/null
		[ ! -e "/proc/$child" ]
	done
	pfx-record -q -e cpu-clock ./counts seconds 600 | pfx-symbolize -q | pfx-fmt 2>err | head -1
	[ ! -s err ]
}

# bats test_tags=promise:interrupt
@test "one Ctrl-C to the whole pipeline still yields its result" {
	needs_recording && program counts
	background setsid bash -c 'pfx-record -e cpu-clock ./counts seconds 60 | tee -i raw |
		pfx-symbolize | pfx-fmt --format folded >out; true'
	eventually has_samples raw
	kill -INT -- -$!
	eventually grep -q ';spin [0-9]' out
}

# bats test_tags=promise:private
@test "-o is private, keeps the old file, and touches neither if nothing can be opened" {
	needs_recording
	echo before >file
	refuses 1 'does not have it' pfx-record -e 999:1 -o file true
	equal "$(ls)" file
	pfx-record -o file true
	equal "$(stat -c %a file) $(cat file.old)" '600 before'
}

# bats test_tags=promise:damage
@test "a killed recorder leaves a file that is readable, and known to be truncated" {
	needs_recording && program counts
	background pfx-record -e cpu-clock -o raw ./counts seconds 60
	eventually has_samples raw
	started+=("$(pgrep -P $!)")
	kill -KILL $!
	run -1 pfx-fmt raw
	has "$output" counts
	has "$output" 'truncated'
}

@test "without privilege it records user space, and names each refusal's remedy" {
	needs_root && needs setpriv && needs_plain_build
	equal "$(cat /proc/sys/kernel/perf_event_paranoid)" 2 || skip "needs perf_event_paranoid=2"
	as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9 "$@" 9<"$BUILD/bin/pfx-record"; }
	as_nobody -e cpu-clock sh -c 'i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done' >raw 2>err
	has "$(cat err)" 'user space'
	has_samples raw
	for method in fp dwarf; do
		as_nobody -q --call-graph $method true | pfx-decode --evlist -v | grep CALLCHAIN
	done
	refuses 1 perf_event_paranoid as_nobody -a true
	refuses 1 perf_event_mlock_kb as_nobody -m 1G true
	refuses 1 'ulimit -n' bash -c 'ulimit -n 20; pfx-record -e cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs true'
	refuses 0 perf_event_max_sample_rate pfx-record -e cpu-clock -F 100000000 true
}

@test "half a second with call chains, and the kernel names it needs, is under 200 KB" {
	needs_namespaces && program chain
	pfx-record -e cpu-clock -F 1000 -g timeout 0.5 dd if=/dev/zero of=/dev/null bs=64 >raw || true
	(($(stat -c %s raw) < 200000))
	has "$(unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms; pfx-symbolize raw' | pfx-fmt)" vfs_read+0x
}

@test "a seccomp filter is named as the cause" {
	needs_recording && program no_perf
	refuses 1 seccomp ./no_perf pfx-record true
}

@test "the threads of a running process are unwound to their roots" {
	needs_recording && workload
	# The threads live on until the recording ends.
	background ./workload 60
	eventually grep -q 'Threads:.2' /proc/$!/status
	pfx-record -q -e cpu-clock:u --call-graph dwarf -p $! --duration 0.3 >raw
	# A truncated stack would have [truncated] first. Without libc's debug file, clone has no name.
	pfx-symbolize -q raw | pfx-fmt -q --format folded |
		all_match . '^workload;(_start|[_GI]*clone3?|.unknown.;.unknown.;.unknown.;std::thread.*);'
}

@test "with -a, counters that are read count each CPU once" {
	needs_root && needs perf && workload
	pfx-record -q -a -e cpu-clock:S ./workload 0.2 >ours
	perf record -qN --no-bpf-event -a -e cpu-clock:S -o theirs ./workload 0.2 >/dev/null
	for raw in ours theirs; do
		# A clock cannot count more than the time that has passed.
		columns cpu,time,period $raw | awk '$1 == 0 { if (first) sum += $3 / 1e9; else first = $2; last = $2 }
			END { print sum, last - first; exit sum < 0.1 || sum > 1.1 * (last - first) }'
	done
}

@test "with -p and -C, an exec on another CPU is seen" {
	needs_tracefs && needs_two_cpus && program restless
	background ./restless exec-elsewhere
	eventually grep -qx restless /proc/$!/comm
	pfx-record -q -e $CALLS -p $! -C 0 -- sh -c "$(go_and_wait)" >raw
	equal "$(pfx-symbolize -q raw | columns comm,sym | uniq -c | xargs)" '100 exe syscall'
}

@test "an exec by a thread of one of several attached processes loses nothing" {
	needs_tracefs && program restless
	background sleep 60
	other=$!
	background ./restless exec-in-thread
	eventually grep -q 'Threads:.2' /proc/$!/status
	has_sample=$(wait_until 'pfx-fmt -F comm raw 2>/dev/null | grep -q restless')
	pfx-record -q -e $CALLS -p "$!,$other" -- sh -c "$has_sample; $(go_and_wait)" >raw
	equal "$(columns comm raw | grep -c exe)" 100
	has "$(columns comm raw)" restless
}

@test "a group can be attached to threads that come and go" {
	needs_recording && program restless
	background ./restless churn
	for _ in {1..40}; do
		pfx-record -q -e '{cpu-clock:u,faults:u,task-clock:u}' -p $! --duration 0.001 >raw
	done
}

@test "a slow reader costs no names of the processes that were there already" {
	needs_tracefs && program restless
	background ./restless map-much
	large=$!
	eventually test -e mapped
	background ./restless late-call
	eventually grep -qx restless /proc/$!/comm
	is_held_up=$(wait_until 'grep -q pipe_write /proc/$PPID/task/*/wchan')
	pfx-record -q -e $CALLS -p "$large,$!" -- sh -c "$is_held_up && { $(go_and_wait); }; touch ended" |
		{ eventually test -e ended && columns comm >out; }
	equal "$(uniq -c out | xargs)" '100 restless'
}

@test "BPF programs from before and during a recording have their own names" {
	needs_root && program bpf_runner
	[ "$(cat /proc/sys/net/core/bpf_jit_kallsyms)" = 1 ] || skip "needs net.core.bpf_jit_kallsyms=1"
	background ./bpf_runner
	eventually test -e loaded
	pfx-record -q -e cpu-clock -p $! -- sh -c "$(go_and_wait)" |
		pfx-symbolize -q | columns sym >out
	equal "$(grep -E 'unknown|^bpf_prog_.*er$' out | sed 's/.*_//' | uniq | xargs)" 'older newer'
}

@test "what an older or lesser machine refuses costs no more than it must" {
	needs_recording && needs_plain_build && program other_kernel -shared -fPIC
	on() { KERNEL=$1 LD_PRELOAD=$PWD/other_kernel pfx-record -q "${@:2}" true | pfx-decode --evlist -v; }
	has "$(on 5.15)" 'precise_ip: 3'
	refuses 1 'fewer p' on imprecise -e cycles:pp
	has "$(on imprecise)" CPU_CYCLES
	needs_two_cpus
	for core in big:8:0 little:9:1; do
		IFS=: read -r name type cpus <<<"$core"
		mkdir -p "sys/bus/event_source/devices/$name"
		echo "$type" >"sys/bus/event_source/devices/$name/type"
		echo "$cpus" >"sys/bus/event_source/devices/$name/cpus"
	done
	equal "$(SYSFS_PATH=$PWD/sys on arm64-6.1 -e instructions | grep -c INSTRUCTIONS)" 2
}

@test "--duration says that it terminates the command" {
	needs_recording
	refuses 0 'sleep is terminated' pfx-record --duration 0.05 sleep 60
}
