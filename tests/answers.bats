# Folded stacks, flame graphs, pprof and scripts.
load helpers

# The weight of each function, from lines of NAME, a tab and a weight.
summed() { awk -F'\t' '{ sum[$1] += $2 } END { for (f in sum) printf "%s\t%d\n", f, sum[f] }' | sort; }
folded_leaves() { sed -E 's/.*;//; s/ ([0-9]+)$/\t\1/' | summed; }
pprof() { go tool pprof -symbolize=none "$@" profile; }

record_demo() {
	needs_recording
	gcc -O2 -g -static -o demo "$TESTS/demo/demo.c"
	pfx-record -q -e cpu-clock:u -F 1000 --call-graph dwarf ./demo >raw
	pfx-symbolize -q --no-inline --srcline raw >stream
	pfx-fmt --format folded stream | folded_leaves >expected
	has "$(cat expected)" find_slot
}

@test "folded stacks and the flame graph have perf report's weights" {
	needs_perf && record_demo
	perf-6.12 report -i - --stdio -q -g none --no-children --no-inline -F period,sym -t ';' <raw |
		sed -nE 's/^ *([0-9]+) *;\[.\] (.*[^ ]) *$/\2\t\1/p' | grep -vE '^0x|plt' | summed >by-perf
	has "$(cat by-perf)" find_slot
	equal "$(comm -23 by-perf expected)" ''
	pfx-fmt --format flamegraph stream >flame.svg
	tool flame_stacks flame.svg | folded_leaves | diff expected -
}

@test "pprof reads the profile, and finds the same weights" {
	needs go && record_demo
	pfx-fmt --format pprof stream >profile
	pprof -top -unit=ns -nodefraction=0 -nodecount=0 |
		sed -nE 's/^ *([1-9][0-9]*)ns +[^ ]+% +[^ ]+% +[^ ]+ +[^ ]+% +(.*)/\2\t\1/p' | summed | diff expected -
	has "$(pprof -raw)" "$(readelf -n demo | sed -n 's/.*Build ID: //p')"
	has "$(pprof -top -lines)" demo.c:
	has "$(pprof -tags)" host
}

@test "folded stacks keep events apart, and -F picks their roots and weights" {
	needs_recording && program counts
	pfx-record -q -g -e cpu-clock:u,faults/period=1/u ./counts name 'a;b' | pfx-symbolize >stream
	equal "$(pfx-fmt --format folded stream | cut -d';' -f1 | cut -c1-6 | sort -u | xargs)" 'cpu-cl faults'
	equal "$(pfx-fmt --format folded -F -period stream | awk '{ n += $NF } END { print n }')" \
		"$(columns tid stream | wc -l)"
	has "$(pfx-fmt --format folded -F +pid,+host stream)" "$(columns pid stream | sed -n 1p)"
}

@test "perf's own scripts give the same results" {
	needs_tracefs && needs perf perl && program counts
	program chain
	scripts=$(perf --exec-path)/scripts
	perf record -qN --no-bpf-event -e 'raw_syscalls:*' -o raw sh -c './counts closes 50; ls /absent; true' 2>/dev/null
	for script in python/{syscall-counts,syscall-counts-by-pid,failed-syscalls-by-pid}.py perl/failed-syscalls.pl; do
		perf script -i raw -s "$scripts/$script" | sort >expected
		grep -E ' [5-9][0-9]$' expected
		pfx-fmt -i raw -s "$scripts/$script" | sort | diff expected -
	done
	perf record -qN --no-bpf-event -g -e cpu-clock:u -o raw ./chain
	pfx-symbolize raw | pfx-fmt -s "$scripts"/python/stackcollapse.py --include-tid | grep leaf |
		same_as <(perf script -i raw -s "$scripts"/python/stackcollapse.py -- --include-tid | grep leaf)
}

@test "handlers get typed fields, symbolic names and the context, as in perf" {
	needs_tracefs && needs perf
	perf record -qN --no-bpf-event -e sched:sched_switch,kmem:kmalloc,sched:sched_process_exec -o raw sleep 0.01
	pfx-fmt -q -i raw -s "$TESTS/programs/handlers.py" >out
	has "$(cat out)" GFP_
	same_as <(perf script -i raw -s "$TESTS/programs/handlers.py") <out
}

@test "--gen-script writes a starter that runs" {
	needs_tracefs && needs perl
	pfx-record -q -e sched:sched_process_exec,faults/period=1/ true >raw
	for language in python:py perl:pl; do
		pfx-fmt --gen-script ${language%:*} -i raw -o starter.${language#*:}
		grep -E 'sched(__|::)sched_process_exec' starter.${language#*:}
		has "$(pfx-fmt -q -i raw -s starter.${language#*:})" bin/true
	done
}

# bats test_tags=check
@test "a script's error shows its traceback" {
	printf 'def process_event(sample):\n    return 1 / 0\n' >wrong.py
	run -1 pfx-fmt -i "$TESTS/demo/demo.pfx" -s wrong.py
	has "$output" 'wrong.py", line 2, in process_event'
	lacks "$output" runner
}

# bats test_tags=check
@test "a program that a script starts holds none of pfx-fmt's pipes" {
	# shellcheck disable=SC2016
	echo 'printf open:; for fd in 1 3 6; do [ ! -e /proc/$$/fd/$fd ] || printf " $fd"; done' >list
	echo 'import os; os.system("sh list")' >starts.py
	echo 'system("sh list")' >starts.pl
	for script in starts.py starts.pl; do
		run -0 pfx-fmt -i "$TESTS/demo/demo.pfx" -s $script
		equal "$output" 'open: 1'
	done
}

# bats test_tags=check
@test "pfx.samples() reads a recording" {
	PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners "$PYTHON" -c 'import pfx, sys
for s in pfx.samples(sys.argv[1]):
    print(s.tid, s.sym or "[unknown]", ";".join(f.sym or "[unknown]" for f in s.callchain[::-1]), sep="\t")' \
		"$TESTS/demo/demo.pfx" | same_as <(columns tid,sym,callchain "$TESTS/demo/demo.pfx")
}

@test "pprof opens on an event that has samples" {
	needs go && needs_recording && program counts
	pfx-record -q -e faults:u,cpu-clock:u ./counts name spinner | pfx-filter -e cpu-clock | pfx-symbolize |
		pfx-fmt --format pprof >profile
	has "$(pprof -top)" spin
}

# bats test_tags=check
@test "Ctrl-C ends a script along with pfx-fmt" {
	printf 'import os, time\ndef trace_end():\n    print(os.getpid(), flush=True)\n    time.sleep(60)\n' >slow.py
	background setsid pfx-fmt -i "$TESTS/demo/demo.pfx" -s slow.py >pid
	eventually test -s pid
	kill -INT -- -$!
	has_ended() { ! grep -qs 'State:.[^Z]' "/proc/$(cat pid)/status"; }
	eventually has_ended
}

# bats test_tags=check
@test "pfx.samples() reads streams that follow one another" {
	zstd -dc "$TESTS/demo/demo.pfx" "$TESTS/demo/demo.pfx" >twice
	equal "$(PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners "$PYTHON" -c 'import pfx; print(len(list(pfx.samples("twice"))))')" 600
}
