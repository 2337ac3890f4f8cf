# Functions, markers and BPF programs as events.
load helpers

probes() { grep -c pfx /sys/kernel/tracing/uprobe_events || true; }
has_probes() { (($(probes) > before)); }
counted() { sort -n | uniq -c | xargs; }

# bpf NAME SECTION BODY
bpf() {
	printf '#include <linux/bpf.h>\n#include <bpf/bpf_helpers.h>\nSEC("%s") int run(long *context) { %s }
		char LICENSE[] SEC("license") = "GPL";\n' "$2" "$3" >"$1.c"
}

@test "a function's arguments and result, across threads and children" {
	needs_tracefs && program probed
	mv probed 'a:b, c'
	pfx-record -e "uprobe:'./a:b, c':add,uretprobe:'./a:b, c':add" './a:b, c' >raw
	equal "$(pfx-filter -i raw -e 'uprobe*' | columns trace.arg1,trace.arg2 | counted)" "$(printf '3 %d -2\n' {0..9} | xargs)"
	equal "$(pfx-filter -i raw -e 'uretprobe*' | columns trace.retval | counted)" "$(printf '3 %d\n' {-2..7} | xargs)"
	equal "$(columns tid raw | sort -u | wc -l)" 3
	needs perf
	equal "$(perf script -i - <raw | grep -c arg2=-2)" 30
}

@test "by glob, offset and C++ name, in a library, with a filter and call chains" {
	needs_tracefs && program probed
	workload
	count() { pfx-record -q "$@" | columns tid | wc -l; }
	equal "$(count -e 'uprobe:./probed:wor?' ./probed)" 3
	equal "$(count -e "uprobe:./probed:$(address_of probed add)" ./probed)" 30
	equal "$(count -e uprobe:./probed:add --filter 'arg1 > 7' ./probed)" 6
	equal "$(count -e uprobe:./workload:calc::run ./workload 0.01)" 2
	equal "$(count -e "uprobe:$(ldd probed | grep -o '/.*libc.so.6'):pthread_join" ./probed)" 1
	pfx-record -e uprobe:./probed:add/call-graph=dwarf/ ./probed | chains - | all_match . 'work;add$'
}

@test "a marker's arguments, behind its semaphore" {
	needs_tracefs && program probed
	has "$(pfx-record --list sdt probed)" sdt_shop:sale
	for event in sdt:./probed:shop:sale sdt_shop:sale; do
		equal "$(pfx-record -e $event ./probed | columns trace.arg1,trace.arg2,trace.arg3 | counted)" \
			"$(for i in {9..0}; do echo 3 $((-i)) $((i - 2)) 7; done | xargs)"
	done
}

@test "Python's markers, started and attached" {
	needs_tracefs
	pfx-record -e sdt_python:gc__start "$PYTHON" -c 'import gc, os
gc.disable(); gc.collect(2); [gc.collect(1) for _ in range(17)]; os._exit(0)' | columns trace.arg1 >out
	equal "$(tail -18 out | uniq -c | xargs)" '1 2 17 1'
	background "$PYTHON" -c 'import gc, time
open("ready", "w")
while True: gc.collect(); time.sleep(0.01)'
	eventually test -e ready
	has "$(pfx-record --list sdt -p $!)" sdt_python:gc__done
	has "$(pfx-record -e sdt_python:gc__start -p $! --duration 0.5 | pfx-fmt -q)" arg1=2
}

# bats test_tags=alone
@test "nothing stays in tracefs, and a running recorder's probes are left alone" {
	needs_tracefs && program probed
	pfx-record -e uprobe:./probed:add true >raw
	before=$(probes)
	for signal in TERM HUP KILL; do
		background pfx-record -e uprobe:./probed:add sleep 60 >raw
		eventually has_probes
		pfx-record -e uprobe:./probed:main true >other
		has_probes
		eventually test -s raw
		started+=("$(pgrep -P $!)")
		kill -$signal $!
		wait $! || true
		[ $signal = KILL ] || equal "$(probes)" "$before"
	done
	has_probes
	pfx-record -e uprobe:./probed:main true >other
	equal "$(probes)" "$before"
}

@test "a BPF program drops events, takes its maps from terms and sends its own data" {
	needs_tracefs && needs clang && program counts
	cp "$TESTS/programs/dropper.bpf.c" prog.c
	equal "$(pfx-record -e 'prog.c/map:wanted.value[0,3...5]=1/' ./counts closes 20 | columns trace.fd | xargs)" \
		'1000 1003 1004 1005'
	clang -O2 -g -target bpf -idirafter "/usr/include/$(uname -m)-linux-gnu" -c prog.c
	pfx-record -e bpf-output/name=mine/ -e prog.o/map:wanted.value=1,map:out.event=mine/ ./counts closes 3 >raw
	equal "$(pfx-fmt -q raw | grep -o 'BPF string: .*' | xargs)" "$(printf 'BPF string: closed %d\n' 0 1 2 | xargs)"
}

@test "BPF programs on functions and on sampling events" {
	needs_tracefs && needs clang && needs_x86 && program probed
	program counts
	bpf odd uprobe/./probed:add 'return context[14] & 1; /* di */'
	equal "$(pfx-record -e odd.c ./probed | columns trace.arg1 | counted)" '3 1 3 3 3 5 3 7 3 9'
	for keeps in 0 1; do
		bpf each perf_event "return $keeps;"
		pfx-record -e faults/period=1/u -e each.c ./counts faults 100 | pfx-symbolize | columns sym >out
		equal "$(grep -c touch_pages out)" $((keeps * 101))
	done
}

@test "what is missing or wrong in a probe is named" {
	needs_tracefs && needs clang && program probed
	cp "$TESTS/programs/dropper.bpf.c" prog.c
	refuses 2 "did you mean 'add'" pfx-record -e uprobe:./probed:addd true
	refuses 2 shop:sail pfx-record -e sdt:./probed:shop:sail true
	refuses 2 'its maps are wanted' pfx-record -e prog.c/map:absent.value=1/ true
	refuses 2 'index 10 is outside' pfx-record -e 'prog.c/map:wanted.value[10]=1/' true
	CLANG=no-such-clang refuses 1 no-such-clang pfx-record -e prog.c true
	bpf syntax tp/sched/sched_switch 'return undeclared;'
	refuses 1 "undeclared identifier" pfx-record -e syntax.c true
	bpf unsafe tp/sched/sched_switch 'return *(int *)context[2];'
	refuses 1 'invalid mem access' pfx-record -e unsafe.c true
}
