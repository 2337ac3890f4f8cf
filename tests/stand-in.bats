# The stand-in for perf, and the programs that run it.
load helpers

STAND_IN=$BUILD/lib/pfx/bin/perf
DEMO=$TESTS/demo/demo.pfx
BOLT=/usr/lib/llvm-19/bin/perf2bolt

stand_in() { "$STAND_IN" "$@" </dev/null; }

# with PERF COMMAND...: runs a program that finds this perf in PATH.
with() {
	mkdir -p path && ln -sf "$(command -v "$1")" path/perf
	PATH=$PWD/path:$PATH "${@:2}"
}

# A program with one loop, as ./loop.
loop() {
	echo 'volatile long sum; __attribute__((noinline)) void spin(long n) { do sum += n; while (--n); }
		int main(void) { spin(100000000); }' >loop.c
	gcc -O1 -g -no-pie -Wl,--emit-relocs -o loop loop.c
}

# bats test_tags=check
@test "it says that it is pfx, and refuses other commands and options by name" {
	has "$(stand_in version)" pfx
	has "$(stand_in --help)" 'This is pfx'
	has "$(stand_in help report)" --sort
	refuses 2 "does not stand in for 'perf stat'" stand_in stat true
	refuses 2 "'perf annotate': use perf report --format annotate" stand_in annotate
	refuses 2 "unknown option '--itrace': use perf itself" stand_in script --itrace=i1000 -i "$DEMO"
	refuses 2 "unknown option '--hierarchy'" stand_in report --hierarchy -i "$DEMO"
	refuses 2 "-g takes only 'none'" stand_in report -i "$DEMO" -g folded
	refuses 2 "-g takes only 'none'" stand_in report -i "$DEMO" -g
	refuses 2 'use --header-only' stand_in report --header -i "$DEMO"
	refuses 2 "unexpected argument 'flamegraph'" stand_in script flamegraph
	refuses 2 'cannot be combined with --comms=a' stand_in script -D -c a -i "$DEMO"
	refuses 2 "unknown field 'nothing'" stand_in script -F nothing -i "$DEMO"
	run -1 stand_in script
	equal "$output" 'perf (pfx): cannot open perf.data: No such file or directory'
}

# bats test_tags=check
@test "each option that it passes on is one that the tool has" {
	for command in script report top diff trace list evlist; do
		stand_in $command --help | tr '\n' ' ' | grep -oE -- '--[-a-z_]+( [A-Z][A-Z,.so]*)? +pfx-[a-z]+( --[-a-z]+)?'
	done | awk '{ print $NF ~ /^--/ ? $(NF - 1) " " $NF : $NF " " $1 }' | sort -u >routes
	(($(wc -l <routes) > 50))
	while read -r tool option; do
		$tool --help | grep -E -- " $option( |\[|$)" >/dev/null || echo "$tool lacks $option"
	done <routes >unknown
	equal "$(<unknown)" ''
}

# bats test_tags=check
@test "script, report and diff are pipelines of the tools" {
	cp "$DEMO" perf.data && pfx-filter -i perf.data -S find_slot >perf.data.old
	stand_in script --ns -S find_slot | same_as <(pfx-fmt --ns perf.data.old)
	"$STAND_IN" script < <(cat perf.data.old) | same_as <(pfx-fmt perf.data.old)
	stand_in report --stdio -n --no-children -g none | same_as <(pfx-fmt --sort comm,dso,sym perf.data)
	stand_in report -q -s pid,symbol | same_as <(pfx-fmt --no-header --sort tid,comm,sym perf.data)
	stand_in diff | same_as <(pfx-fmt --sort dso,sym --baseline perf.data.old perf.data)
	stand_in diff -s sym perf.data perf.data.old | same_as <(pfx-fmt --sort sym --baseline perf.data perf.data.old)
	echo 'import sys; print(sys.argv[1:])' >show.py
	equal "$(stand_in script -s show.py one --two)" "['one', '--two']"
}

@test "script, evlist and buildid-list print what perf prints" {
	needs_perf && program chain
	perf-6.12 record -qN --no-bpf-event -e cpu-clock:u ./chain
	for line in 'script -c chain -F comm,tid,time,ip,dso' 'script --show-task-events -F pid,time' evlist 'evlist -F'; do
		# shellcheck disable=SC2086
		stand_in $line | same_as <(perf-6.12 $line </dev/null)
	done
	stand_in buildid-list | sort | same_as <(perf-6.12 buildid-list </dev/null | sort)
	has "$(stand_in script -F ip,sym,srcline)" chain.c:
	has "$(stand_in list sw)" cpu-clock
}

@test "trace leaves the command its output and its status" {
	needs_tracefs && program counts
	status=0
	stand_in trace -e getppid bash -c './counts calls 3; echo said; exit 7' >out 2>calls || status=$?
	equal "$status $(<out) $(grep -c 'counts .* getppid() = ' calls)" '7 said 3'
	stand_in trace -s -o summary ./counts calls 5
	grep -E ' 5 +0 .* counts +getppid$' summary
	run -1 stand_in trace --failure -o failed cat /nonexistent
	all_match . ' = -1 E' <failed
	run -1 stand_in trace ./absent
	equal "$output" 'pfx-record: cannot run ./absent: No such file or directory'
	stand_in trace --duration 300 -o slow sleep 0.4
	has "$(<slow)" nanosleep
	lacks "$(<slow)" munmap
}

@test "trace knows a call by the name that it prints, and --max-stack asks for stacks" {
	needs_tracefs
	stand_in trace -e uname --max-stack 2 -o calls uname
	has "$(<calls)" ' uname('
	equal "$(grep -c $'^\t' calls)" 2
}

@test "top reports until it is interrupted, and then ends with its tools" {
	needs_recording && program chain -DSPIN_MS=100000
	background ./chain
	background "$STAND_IN" top -p $! -e cpu-clock:u -F 200 -d 0.1 -s sym >out
	eventually grep -q ' leaf$' out
	kill -INT $!
	wait $!
}

@test "the command lines of cargo flamegraph and CLion work" {
	needs_recording && program chain -fomit-frame-pointer
	stand_in record -F 997 --call-graph dwarf,64000 -g -z=3 -o perf.data ./chain
	stand_in script --force -i perf.data | grep -c 'inlined_step.*(inlined)'
	stand_in script --force --no-inline -i perf.data >text
	grep -A1 ' middle+' text | grep -c ' outer+'
	lacks "$(<text)" inlined_step
	stand_in record --freq=997 --call-graph dwarf -q -o clion.data ./chain
	chains clion.data | all_match 'leaf$' 'main;outer;middle;inlined_step;leaf'
	rm perf.data
	stand_in record ./chain >/dev/null
	has "$(stand_in report)" leaf
}

@test "the questions and command lines of hotspot work" {
	needs_recording && program chain -DSPIN_MS=100000
	for option in --switch-events --sample-cpu; do has "$(stand_in record --help)" $option; done
	for feature in zstd aio libtraceevent; do has "$(stand_in version --build-options)" "$feature: [ on  ]"; done
	mkfifo commands acks && exec 5<>commands 6<>acks
	background ./chain && target=$!
	background "$STAND_IN" record -o out --call-graph dwarf,8192 --event cpu-clock:u --aio -z --sample-cpu \
		--mmap-pages 16M --pid "$target" -D -1 --control fifo:commands,acks
	echo enable >&5
	read -r -t 20 -u 6 answer
	equal "$answer" ack
	ticks() { cut -d' ' -f14 "/proc/$target/stat"; }
	has_run() { (($(ticks) > $1 + 5)); }
	eventually has_run "$(ticks)"
	echo stop >&5
	wait $!
	chains out | all_match 'leaf$' 'main;outer;middle;inlined_step;leaf'
}

@test "perf2bolt makes the same profile as with perf, from samples and from branch stacks" {
	needs perf2bolt-19 && needs_perf && needs_x86 && loop
	perf-6.12 record -qN --no-bpf-event -e cpu-clock:u -o perf.data ./loop
	stand_in record -q -e cpu-clock:u -o pfx.data ./loop
	tool forge_loop loop spin >branches.data
	for input in '-nl -p perf.data' '-nl -p pfx.data' '-p branches.data'; do
		# shellcheck disable=SC2086
		for perf in perf-6.12 "$STAND_IN"; do with "$perf" $BOLT $input -o "${perf##*/}.fdata" loop; done
		grep spin perf.fdata
		sort perf.fdata | same_as <(sort perf-6.12.fdata)
	done
}

@test "llvm-profgen makes the same profile as with perf" {
	needs llvm-profgen-19 && needs_perf && needs_x86 && loop
	tool forge_loop loop spin >branches.data
	for perf in perf-6.12 "$STAND_IN"; do
		with "$perf" llvm-profgen-19 --binary loop --perfdata branches.data --format text --output "${perf##*/}.prof"
	done
	grep -E '^spin:[1-9]' perf.prof
	same_as perf-6.12.prof <perf.prof
}

@test "0x draws a flame graph with JavaScript's names" {
	PATH=$TESTS/../build/peers/node/bin:$PATH
	needs 0x && needs_root
	# The test is root already. This sudo only moves 0x's recording out of /tmp.
	mkdir path
	printf '#!/bin/bash\n[ "$1" != -E ] || shift\nexec "${@/#\\/tmp\\/perf-/perf-}"\n' >path/sudo
	chmod +x path/sudo
	echo 'function busyWork() { let x = 0; for (let i = 0; i < 1e5; i++) x += Math.sqrt(i); return x }
		while (process.cpuUsage().user < 5e5) busyWork()' >app.js
	with "$STAND_IN" 0x --kernel-tracing --output-dir graph app.js
	grep -c busyWork graph/flamegraph.html
}
