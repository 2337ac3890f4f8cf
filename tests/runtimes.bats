#!/usr/bin/env bats
# The real runtimes, each on a program in which outer() calls middle(), which calls leaf().
load helpers

RUNTIMES=$TESTS/../build/peers/runtimes
PATH=$PATH:$RUNTIMES/lib/dotnet:$RUNTIMES/bin
JAVA_CHAIN='Chain.outer[^;]*;[^;]*Chain.middle[^;]*;[^;]*Chain.leaf'
# Each method is compiled by itself, and at once, however busy the machine is.
NO_INLINING=(-Xbatch '-XX:CompileCommand=quiet' '-XX:CompileCommand=dontinline,Chain::*')

record() {
	pfx-record -e cpu-clock:u "$@"
}

# finds_chain PATTERN: standard input has the columns dso and callchain. 90% of the samples that are
# in leaf(), or that may be because they are in generated code without a name, have the pattern.
finds_chain() {
	awk -v pattern="$1" '
		/leaf|^\/tmp\/perf-.*\[unknown\]$/ { if ($0 ~ pattern) good++; else if (bad++ < 3) print "wrong: " $0 }
		END { print good + 0 " good, " bad + 0 " wrong"; exit good < 50 || good < 9 * bad }'
}

has_chain() { # PATTERN FILE
	pfx-symbolize -q "$2" | columns dso,callchain | finds_chain "$1"
}

# Afterwards, names can only come from the recording.
remove_maps() {
	local pid
	for pid in $(columns pid "$1" | sort -u); do rm -f /tmp/{perf,perfinfo}-"$pid".map; done
}

# launcher COMMAND...: writes ./launch, a script that runs the command in the empty directory ./work.
launcher() {
	mkdir work
	printf '#!/bin/bash\ncd work || exit\n%s\nexit\n' "${*@Q}" >launch
	chmod +x launch
}

# records_chain PATTERN COMMAND...: with --jit -g, started by a script, and leaving nothing behind.
records_chain() {
	launcher "${@:2}"
	record --jit -g -N -o raw ./launch
	remove_maps raw
	has_chain "$1" raw
	equal "$(ls -A work)" ''
	run -1 grep -E -- '--jit|dwarf' <(pfx-symbolize raw 2>&1 >/dev/null)
}

# Puts Chain.class into the current directory.
needs_java() {
	local classes=${SUITE_TMPDIR:-$BATS_RUN_TMPDIR}/classes
	needs java javac && needs_recording
	[ -e "$classes/Chain.class" ] || javac -d "$classes" "$TESTS/programs/Chain.java"
	cp "$classes/Chain.class" .
}

# start_java COMMAND...: a JVM that runs until the test ends, with its output in ./out.
start_java() {
	background "$@" "${NO_INLINING[@]}" Chain 100000000 >out
	eventually grep -q compiled out
}

# Builds ./Chain.dll with the compiler alone, as `dotnet build` is slow and wants the network.
needs_dotnet() {
	local libraries=("$RUNTIMES"/lib/dotnet/shared/Microsoft.NETCore.App/*/System.{Private.CoreLib,Runtime}.dll)
	needs dotnet && needs_recording
	export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
	dotnet "$RUNTIMES"/lib/dotnet/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize -out:Chain.dll \
		"${libraries[@]/#/-r:}" "$TESTS/programs/Chain.cs"
	echo '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}' \
		>Chain.runtimeconfig.json
}

@test "Java's chain, with the user's own options" {
	needs_java
	JAVA_TOOL_OPTIONS=${NO_INLINING[*]} records_chain "$JAVA_CHAIN" java -cp .. Chain 200000
}

@test "node's chain, with the user's own options" {
	needs node && needs_recording
	echo 'require("fs").writeFileSync("../loaded", "")' >own.js
	NODE_OPTIONS="--require $PWD/own.js" records_chain 'outer[^;]*;[^;]*middle[^;]*;[^;]*leaf' \
		node --no-turbo-inlining "$TESTS/programs/chain.js"
	[ -e loaded ]
}

@test ".NET's chain, and its notice without --jit" {
	needs_dotnet
	records_chain 'Chain::outer[^;]*;[^;]*Chain::middle[^;]*;[^;]*Chain::leaf' dotnet ../Chain.dll
	record -g dotnet Chain.dll >raw
	refuses 0 ".NET's code: start it with pfx-record --jit, or with DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0" \
		pfx-symbolize raw
}

# bats test_tags=check
@test "a precompiled DLL is not called missing" {
	echo MZ >System.Linq.dll
	tool forge --path "$PWD/System.Linq.dll" | pfx-symbolize 2>err >stream
	has "$(grep -F System.Linq.dll err)" 'set DOTNET_ReadyToRun=0'
	lacks "$(grep -F System.Linq.dll err)" missing
}

@test "Python's chain, and its notice without --jit" {
	needs python3.14 && needs_recording
	records_chain 'py::outer:.*;py::middle:.*;py::leaf:' python3.14 "$TESTS/programs/chain.py"
	for half in -g --jit; do
		record $half python3.14 "$TESTS/programs/chain.py" >raw
		refuses 0 "Python's own functions, start it with pfx-record --jit -g" pfx-symbolize raw
	done
	remove_maps raw
}

@test "Go's chain" {
	needs go && needs_recording
	go build -o app "$TESTS/programs/chain.go"
	records_chain 'main.main;main.outer;main.middle;main.leaf' ../app
	record -g ./app >raw
	has_chain 'main.main;main.outer;main.middle;main.leaf' raw
}

@test "Rust's chain" {
	needs rustc && needs_recording
	rustc -O -o app "$TESTS/programs/chain.rs"
	records_chain 'chain::main;chain::outer;chain::middle;chain::leaf' ../app
}

@test "only --jit changes the command's environment, and the user's settings win" {
	needs_recording
	local own=(JAVA_TOOL_OPTIONS=-Xss2m NODE_OPTIONS=--no-warnings DOTNET_PerfMapEnabled=2 COMPlus_ReadyToRun=1 PYTHONPERFSUPPORT=0)
	env -i "${own[@]}" "$BUILD/bin/pfx-record" -e cpu-clock:u -N -o raw env | same_as <(printf '%s\n' "${own[@]}")
	env -i "${own[@]}" "$BUILD/bin/pfx-record" -e cpu-clock:u -N -o raw --jit env >changed
	grep -x 'JAVA_TOOL_OPTIONS=.*PreserveFramePointer.* -Xss2m' changed
	grep -x 'NODE_OPTIONS=--perf-basic-prof .* --no-warnings' changed
	equal "$(grep -E 'PerfMapEnabled|ReadyToRun|PYTHON' changed | xargs)" "${own[*]:2}"
}

@test "with --jit, -g dumps stacks only where a command may start Python" {
	dumps() { pfx-record --dry-run -e cpu-clock --jit "$@" | grep -c STACK_USER; }
	equal "$(dumps -g ./script) $(dumps -g /usr/bin/java) $(dumps -g -p 1) $(dumps -g --call-graph fp ./script)" '1 0 0 0'
}

@test "node's log stays if the user asked for it, as does another process's" {
	needs node && needs_recording
	echo v8-version >isolate-0x1-1-v8.log
	record --jit node --prof -e 0 >raw
	remove_maps raw
	equal "$(echo isolate-* | wc -w)" 2
}

@test "node leaves no log in a pid namespace, where an old one with that pid stays" {
	needs node && needs_recording && needs_namespaces
	launcher node "$TESTS/programs/chain.js"
	touch -d yesterday work/isolate-0x1-2-v8.log
	record --jit unshare -pf ./launch >raw
	rm -f /tmp/perf-2.map
	equal "$(ls work)" isolate-0x1-2-v8.log
}

@test "a JVM that takes no requests gives its names as it ends" {
	needs_java
	record --jit -g java -XX:+DisableAttachMechanism "${NO_INLINING[@]}" Chain 200000 >raw 2>err
	remove_maps raw
	has_chain "$JAVA_CHAIN" raw
	lacks "$(cat err)" 'gave no names'
}

# bats test_tags=threads
@test "Java's names reach a pipe while it runs" {
	needs_java && mkfifo pipe
	background pfx-record -e cpu-clock:u --jit -g -o pipe java "${NO_INLINING[@]}" Chain 100000000 >out
	local recorder=$!
	# Without pfx-symbolize, which could look at the map, names can only come from the stream.
	background pfx-fmt -q --format tsv -F pid,dso,callchain pipe >live
	has_chains() { (($(grep -c "$JAVA_CHAIN" live) > 1000)); }
	eventually has_chains || { kill "$recorder" && false; }
	kill "$recorder" && wait "$recorder"
	rm "/tmp/perf-$(sed -n 2p live | cut -f1).map"
	cut -f2- live | finds_chain "$JAVA_CHAIN"
}

@test "a running JVM is asked for its names, but only with --jit" {
	needs_java && start_java java -XX:+PreserveFramePointer
	local pid=$!
	record -g -p $pid --duration 0.3 >raw
	[ ! -e /tmp/.java_pid$pid ]
	refuses 0 "Java's code: record with pfx-record --jit" pfx-symbolize raw
	record --jit -g -p $pid --duration 1 >raw
	rm /tmp/perf-$pid.map /tmp/.java_pid$pid
	has_chain "$JAVA_CHAIN" raw
	[ ! -e /tmp/.attach_pid$pid ]
	equal "$(cat out)" compiled # and no dump of its threads
}

@test "a JVM is asked in a container of another user, with its own pids and /tmp" {
	needs_java && needs_namespaces
	chmod a+rx . && chmod a+r Chain.class
	start_java unshare -mpf --kill-child --mount-proc sh -ec \
		'mount -t tmpfs none /mnt && cp Chain.class /mnt && cd /mnt && mount -t tmpfs none /tmp
		exec setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL unshare -r "$@"' \
		sh java -XX:+PreserveFramePointer
	record --jit -g -p $! --children --duration 1 >raw
	kill -KILL $!
	has_chain "$JAVA_CHAIN" raw
}

@test "a JVM that would not take the signal well gets none" {
	needs_java && start_java java -XX:+DisableAttachMechanism
	refuses 0 'gave no names: it was started with -XX:+DisableAttachMechanism' record --jit -p $! --duration 0.5
	equal "$(cat out)" compiled
	kill -KILL $!
	start_java java -Xrs
	rm /tmp/.java_pid$!
	refuses 0 'not known to handle SIGQUIT' record --jit -p $! --duration 0.5
	kill -0 $!
}

@test "a JVM gets no signal if a file of options forbids requests, or may do so" {
	needs_java && echo -XX:+DisableAttachMechanism >options
	start_java java @options
	refuses 0 'it was started with -XX:+DisableAttachMechanism' record --jit -p $! --duration 0.3
	equal "$(cat out)" compiled
	kill -KILL $! && : >out
	start_java java -XX:-UsePerfData @options
	refuses 0 'a file of options may forbid requests' record --jit -p $! --duration 0.3
	equal "$(cat out)" compiled
}

@test "a program that only looks like a JVM gets no signal" {
	needs_recording
	gcc -shared -o libjvm.so -xc /dev/null && cp libjvm.so libjli.so
	LD_PRELOAD="$PWD/libjvm.so $PWD/libjli.so" background bash -c 'trap "exit" QUIT; : >ready; while :; do :; done'
	eventually test -e ready
	refuses 0 'not known to handle SIGQUIT' record --jit -p $! --duration 0.5
	kill -0 $!
}

@test "Java without frame pointers is told of the option, and never of dwarf" {
	needs_java && start_java java
	for method in fp dwarf; do
		record --call-graph $method -p $! --duration 0.5 | pfx-symbolize 2>err >stream
		has "$(cat err)" 'with -XX:+PreserveFramePointer'
		lacks "$(cat err)" dwarf
	done
}

@test "Java is not blamed for a native program's missing frame pointers" {
	needs_recording && needs_x86
	echo '.globl _start; _start: mov $200000000, %ecx; 1: dec %ecx; jnz 1b; mov $60, %eax; xor %edi, %edi; syscall' |
		gcc -xassembler - -nostdlib -static -o java
	record -g ./java | pfx-symbolize 2>err >stream
	has "$(cat err)" 'record with --call-graph dwarf'
	lacks "$(cat err)" Java
}

@test "node without --jit is told of it" {
	needs node && needs_recording
	record -g node "$TESTS/programs/chain.js" >raw
	refuses 0 "node's code: start it with pfx-record --jit" pfx-symbolize raw
}

@test "Python before 3.12 is said to have no functions to show" {
	needs_recording
	# Debian 13 has no such Python, but only the name of the program tells the version.
	cp "$PYTHON" python3.11
	record -g ./python3.11 "$TESTS/programs/chain.py" >raw
	refuses 0 'Python before 3.12, whose own functions cannot be shown' pfx-symbolize raw
}
