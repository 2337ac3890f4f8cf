# pfx-record on kernels and PMUs that refuse things: programs/other_kernel.c plays their part.
load helpers

needs_mock() {
	needs_root && needs_plain_build && program other_kernel -shared -fPIC
}

# on MACHINE ARGUMENT...: records there.
on() { KERNEL=$1 LD_PRELOAD=$PWD/other_kernel pfx-record "${@:2}"; }

# attrs MACHINE OPTION...: the attributes that the first event ends up with.
attrs() { on "$@" -q true | pfx-decode --evlist -v | sed -n 1p; }

# CPU 0 is big, and CPU 1 is little unless its list is given.
two_kinds_of_core() {
	needs_two_cpus
	export SYSFS_PATH=$PWD/sys
	mkdir -p sys/bus/event_source/devices/{big,little}
	(cd sys/bus/event_source/devices &&
		echo 8 >big/type && echo 0 >big/cpus && echo 9 >little/type && echo "${1-1}" >little/cpus)
}

# The pairs of an event and a CPU that have samples.
seen() { pfx-filter -q --comms counts | columns event,cpu | sort -u | xargs; }

ON_BOTH='taskset -c 0 ./counts calls 100000; taskset -c 1 ./counts calls 100000'

@test "Apple's PMU gets exclude_guest, and not a software clock" {
	needs_mock
	run attrs apple
	has "$output" CPU_CYCLES
	has "$output" 'exclude_guest: 1'
	has "$output" 'precise_ip: 3'
	refuses 1 instructions:G on apple -e instructions:G true
}

@test "AMD's IBS costs exclude_guest, and nothing else" {
	needs_mock
	for event in cycles:P cycles:pp; do
		run attrs amd -e $event
		for kept in 'precise_ip: 2' 'ID|LOST' 'build_id: 1' 'ksymbol: 1'; do has "$output" "$kept"; done
		lacks "$output" exclude_guest
	done
	# IBS cannot exclude the kernel, so only precision has to go.
	run attrs amd -e cycles:uP
	for kept in CPU_CYCLES 'exclude_guest: 1' 'ID|LOST' 'build_id: 1'; do has "$output" "$kept"; done
	lacks "$output" precise_ip
}

@test "an old kernel and a choosy driver each get only their own concession" {
	needs_mock
	run attrs 'amd 5.15' -e cycles:pp
	for kept in 'precise_ip: 2' 'build_id: 1' 'ksymbol: 1'; do has "$output" "$kept"; done
	lacks "$output" LOST
	lacks "$output" exclude_guest
}

@test "before Linux 5.13, -i follows the mappings of children too, but takes no samples of them" {
	needs_mock && program counts
	on 5.12 -q -i -e cpu-clock sh -c './counts seconds 0.05; :' >raw
	has "$(pfx-fmt -q --show-mmap-events raw)" /counts
	lacks "samples: $(columns comm raw)" counts
	pfx-record -q -i -e cpu-clock sh -c './counts seconds 0.05; :' >raw
	lacks "$(pfx-fmt -q --show-mmap-events raw)" /counts
}

@test "a kind of core without a recorded CPU is left out" {
	needs_mock && program counts && two_kinds_of_core
	equal "$(on hybrid -q -e cycles -C 0 sh -c "$ON_BOTH" | seen)" 'big/cycles/ 0'
	on hybrid -q -e cycles -g -C 1 sh -c "$ON_BOTH" >raw
	equal "$(seen <raw)" 'little/cycles/ 1'
	has "$(pfx-symbolize -q raw | pfx-filter --comms counts | pfx-fmt --format folded)" ';syscall'
	has "$(perf report -i - --stdio <raw)" little/cycles
	refuses 1 'none of the CPUs' on hybrid -e little/cycles/ -C 0 true
	two_kinds_of_core ''
	equal "$(on hybrid -q -e cycles --sample-cpu taskset -c 0 ./counts calls 100000 | seen)" 'big/cycles/ 0'
}

@test "a group with a software event is recorded on both kinds of core" {
	needs_mock && program counts && two_kinds_of_core
	for machine in hybrid arm64-6.1; do
		for group in '{task-clock,cycles}' '{cycles,task-clock}' '{task-clock,cycles}:S' '{cycles,task-clock}:S'; do
			equal "$(on $machine -q -e "$group" -C 0,1 sh -c "$ON_BOTH" | seen)" \
				'big/cycles/ 0 little/cycles/ 1 task-clock 0 task-clock 1'
		done
	done
}

@test ":S follows children where the kernel can, and says so where it cannot" {
	needs_mock && program counts
	children() { on "$@" sh -c './counts calls 100000; true' 2>notices | columns comm,event | grep counts | sort -u | xargs; }
	for event in cycles:S '{cycles,faults}:S'; do
		equal "$(children 6.1 -e $event)" ''
		equal "$(grep -c 'leaves out new threads and children' notices)" 1
		has "$(attrs 6.1 -e $event)" '|LOST'
	done
	equal "$(children 6.1 -e cycles:S,cpu-clock)" 'counts cpu-clock'
	printf '%s\n' 6.12 "$(uname -r)" | sort -VC || return 0
	equal "$(children newest -e '{cpu-clock,task-clock}:S')" 'counts cpu-clock counts task-clock'
	lacks "$(<notices)" 'leaves out'
}

@test "a clock that is not NMI-safe is named as the cause" {
	needs_tracefs
	refuses 1 'realtime is not NMI-safe' pfx-record -k realtime -e syscalls:sys_enter_getppid true
	pfx-record -q -k realtime -e cpu-clock true >raw
}

@test "the maximum rate is mentioned only for events that have a rate" {
	needs_recording
	too_fast=(pfx-record --dry-run -F 100000000)
	refuses 0 'the maximum rate' "${too_fast[@]}" -e cpu-clock
	lacks "$("${too_fast[@]}" -e cpu-clock/period=100000/ 2>&1)" 'the maximum rate'
}
