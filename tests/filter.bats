# pfx-filter: dlfilters and selections.
load helpers

# like_perf FILTER [OPTION...]: on ./raw, whether or not it is symbolized first.
like_perf() {
	# _fini has no size. perf takes it to the end of its page, and pfx to the end of its section.
	settled() { sed '/ _fini /s/sym_end=[0-9a-f]*//'; }
	perf_script -i raw -G -F tid,time --dlfilter "$@" | settled >expected
	(($(wc -l <expected) > 3))
	pfx-filter -q -i raw "$@" | pfx-fmt -q -G -F tid,time | settled | diff expected - | head
	pfx-symbolize -q raw | pfx-filter -q "$@" | pfx-fmt -q -G -F tid,time | settled | diff expected - | head
}

@test "a filter sees what it sees under perf: call chains, code and lines" {
	needs_perf && filter everything
	program chain -static
	perf-6.12 record -qN --no-bpf-event -g -e cpu-clock:u -F 500 -o raw ./chain
	like_perf ./everything.so --dlarg code
}

@test "a filter sees what it sees under perf: page faults, tracepoints and branch stacks" {
	needs_perf && needs_tracefs && filter everything
	program counts -static
	perf-6.12 record -qN --no-bpf-event -d -e faults/period=1/u -o raw ./counts faults 5
	like_perf ./everything.so
	perf-6.12 record -qN --no-bpf-event -g -e syscalls:sys_exit_close,kmem:kmalloc -o raw ./counts closes 5
	like_perf ./everything.so
	forge_for_perf
	like_perf ./everything.so
	like_perf "$(perf --exec-path)"/dlfilters/dlfilter-show-cycles.so
}

# bats test_tags=promise:releases
@test "perf's own tests of the interface pass, on raw and on symbolized input" {
	needs_perf && needs_x86
	PERF_EXEC_PATH=$TESTS/../build/peers/build perf-6.12 test -vvv dlfilter &>log || true
	grep -o 'script -i .*--dlfilter.*' log >commands
	equal "$(wc -l <commands)" 6
	while read -r _ _ data _ filter options; do
		# shellcheck disable=SC2086
		for first in cat pfx-symbolize; do
			$first "$data" | pfx-filter "$filter" $options | pfx-fmt
		done
	done <commands
	grep -o '/tmp/dlfilter-test-[0-9]*' log | sort -u | while read -r stem; do rm "$stem"-*; done
}

@test "after pfx-symbolize a filter needs no binaries" {
	needs_recording && program chain
	gcc -shared -fPIC -o keep.so "$TESTS/bench/keep-symbol.c"
	pfx-record -q -e cpu-clock:u ./chain | pfx-symbolize >stream
	rm chain
	pfx-filter -i stream keep.so --dlarg leaf | columns sym | all_match . '^leaf$'
}

# bats test_tags=check
@test "filters run in order, each with its own arguments, and their text has its place" {
	filter unruly
	tool forge >raw
	pfx-filter -q -i raw unruly.so --dlarg one unruly.so --dlarg two unruly.so --dlarg write >stream 2>err
	has "$(pfx-fmt -q -F period stream | xargs)" '1002 <one><two>'
	has "$(cat err; pfx-fmt -q stream)" direct
	run --separate-stderr columns period stream
	equal "${#lines[@]}" 6
	has "${stderr?}" '<one><two>'
}

# bats test_tags=check
@test "a failing filter is named, and what it kept is delivered" {
	filter unruly
	tool forge >raw
	for how in error crash abort exit thread; do
		ASAN_OPTIONS=detect_leaks=0 refuses 1 unruly.so pfx-filter -i raw -o stream unruly.so --dlarg $how
		run -1 --separate-stderr columns period stream
		equal "${lines[*]}" '1000 1001 1002'
	done
	refuses 1 unruly.so pfx-filter -i raw unruly.so --dlarg start
	refuses 1 absent.so pfx-filter -i raw absent.so
}

@test "selections pick what perf's pick" {
	needs_perf && program chain
	program counts
	perf-6.12 record -qN --no-bpf-event --sample-cpu -e cpu-clock -o raw sh -c './chain & taskset -c 0 ./counts name other; wait'
	read -r pid from to < <(columns pid,time raw | awk 'NR == 50 { from = $2 } NR == 150 { print $1, from, $2 }')
	for selection in '--comms other,sh' "--pid $pid" "--tid $pid" '-C 0' "--time $from,$to" "--time $to," \
		'--dsos counts' '-S leaf,spin'; do
		# shellcheck disable=SC2086
		perf_script -i raw $selection -F tid,time | grep . >expected
		# shellcheck disable=SC2086
		pfx-filter -i raw $selection | pfx-fmt -F tid,time | diff expected -
	done
}

@test "an expression picks the events that it picks in the kernel" {
	needs_tracefs && program counts
	cp counts other
	record() { pfx-record -q "$@" taskset -c 0 sh -c './counts closes 20; ./other closes 3; true'; }
	while IFS=';' read -r event expression; do
		echo "$event: $expression"
		record -e "$event" --filter "$expression" | columns comm,trace | sed 's/pid=[0-9]*//g' >expected
		record -e "$event,faults" | pfx-filter -e "$event" --filter "$expression" | columns comm,trace |
			sed 's/pid=[0-9]*//g' | diff expected -
		[ -s expected ] || has "$expression" common_pid
	done <<-'END'
		syscalls:sys_enter_close;fd >= 1005 && fd < 0x3f2 || fd == 3
		syscalls:sys_enter_close;fd == 3 || fd > 1010 && fd & 1
		syscalls:sys_enter_close;!(fd != 1001) || !(fd <= 01770)
		syscalls:sys_exit_close;ret < 0
		syscalls:sys_exit_close;ret == -9 && COMM == "other"
		syscalls:sys_exit_close;comm ~ "c*s" && CPU == 0
		syscalls:sys_exit_close;common_pid < 0
		sched:sched_process_exec;filename ~ "*/[cs]?*"
		sched:sched_process_exec;filename != './other'
		sched:sched_process_exec;filename ~ "!*other"
	END
	record -e syscalls:sys_enter_close >raw
	for expression in 'fdd == 1' 'fd ~ 1' 'fd == -1' '(fd == 1' 'fd == 1 &&'; do
		refuses 2 '^' pfx-filter -i raw -e 'sys*' --filter "$expression"
		run -2 record -e syscalls:sys_enter_close --filter "$expression"
	done
}

# bats test_tags=check
@test "a dropped sample leaves nothing behind" {
	tool forge --path /secret/place --samples 2 | pfx-filter -q --tid 1 >stream
	pfx-decode --dump stream >dump
	lacks "$(cat dump)" SAMPLE
	lacks "$(cat dump)" LOCATION
}

# bats test_tags=check
@test "--list-dlfilters never runs an unrelated library" {
	echo '__attribute__((constructor)) void run(void) { __builtin_trap(); }' | gcc -shared -xc -o other.so -
	filter unruly
	run -0 pfx-filter -v --list-dlfilters
	has "$output" unruly.so
	has "$output" 'Record with -g'
	lacks "$output" other.so
}

@test "the filters that come with pfx work" {
	needs_tracefs && program chain -O0
	pfx-record -q -g sh -c 'ls >/dev/null; ./chain' | pfx-filter chain-contains.so --dlarg 'mid*' | chains - |
		all_match . middle
	pfx-record -q -e 'raw_syscalls:*' sleep 0.5 | pfx-filter slow-syscalls.so --dlarg 400 | pfx-fmt -F event >out
	grep -E '^ +([5-9][0-9]{2}|[0-9]{4,})\.[0-9]+ ms .*sys_exit' out
	equal "$(wc -l <out)" 1
}

@test "a filter that spoils the heap is named, and nothing hangs" {
	needs_plain_build && filter unruly
	tool forge >raw
	refuses 1 unruly.so timeout 20 pfx-filter -i raw unruly.so --dlarg heap
}

# bats test_tags=check,threads
@test "a filter may reopen or close standard output, and exit when it stops" {
	filter unruly
	tool forge >raw
	for how in reopen close quit; do
		ASAN_OPTIONS=detect_leaks=0 pfx-filter -q -i raw unruly.so --dlarg $how >stream
		equal "$(columns period stream 2>/dev/null | wc -l)" 6
	done
	equal "$(cat printed)" '<reopen><reopen>'
}

# bats test_tags=check
@test "lists take odd names and files, and a selection of nothing is told" {
	tool forge >raw
	printf 'other\r\n \r\n app \t\r\n' >names
	for list in 'operator<<,app,operator>>' 'a(,app' file://names; do
		equal "$(pfx-filter -q -i raw --comms "$list" | columns comm | wc -l)" 6
	done
	refuses 0 'kept none of 6 samples, whose times are from' pfx-filter -i raw --time 0,0.001
}
