# Timelines for the Firefox Profiler, as its own loader reads them.
load helpers

profiler() { PATH=$TESTS/../build/peers/node/bin:$PATH profiler-cli "$@" --session test; }

# load_profile FILE: `profiler-cli load` gives its daemon only half a second to start, so the test
# starts that itself. A client that came too early would delete the daemon's socket. Nothing can
# listen at the symbol server's port.
load_profile() {
	local PATH=$TESTS/../build/peers/node/bin:$PATH
	needs profiler-cli
	background profiler-cli --daemon "$PWD/$1" --session test --symbol-server http://127.0.0.1:0
	eventually grep -qsE 'loaded successfully|ERROR' ~/.profiler-cli/test.log
	has "$(cat ~/.profiler-cli/test.log)" 'loaded successfully'
}

# pick EXPRESSION: the rows that a Python expression makes of the JSON `it`, with commas between
# their cells and spaces between them.
pick() {
	"$PYTHON" -c 'import json, sys
it = json.load(sys.stdin)
print(*(",".join(map(str, row)) for row in eval(sys.argv[1])))' "$1"
}

# ask EXPRESSION COMMAND...: the same for an answer of the Profiler.
ask() { profiler "${@:2}" --json | pick "$1"; }

functions() {
	ask 'sorted((f["name"], f["selfSamples"], f["totalSamples"]) for f in it["functions"])' thread functions "$@"
}

markers() {
	ask '((m["name"], m["start"], m.get("duration", "-"), m["label"]) for m in it["flatMarkers"])' \
		thread markers --list "$@"
}

point_format() {
	printf 'name: point\nID: 1\nformat:\n field:int common_pid; offset:0; size:4; signed:1;\n\n%s\n\n%s\n' \
		' field:char word[8]; offset:4; size:8; signed:0;' 'print fmt: "word=%s", REC->word' >format
}

@test "the Profiler gets threads, times, and waits as both weights and markers" {
	point_format
	tool make_stream format >stream <<-'END'
		page-faults
		cpu-clock
		offcpu-time
		runqueue-time
		1.000 cpu-clock app 1000000 main;parse;copy@/lib/libc.so.6
		1.002 cpu-clock app 2000000 main;parse
		1.003 page-faults app 1 main;touch
		1.004 test:point app 1 main;print 00000000225c3c611b000000
		1.255 offcpu-time app 250000000 main;read@/lib/libc.so.6
		1.260 cpu-clock worker 1000000 work
		1.305 offcpu-time app 50000000 main;read@/lib/libc.so.6
		1.310 runqueue-time app 500000 main;parse
	END
	pfx-fmt --title 'A "title"' -o profile.json stream
	load_profile profile.json
	has "$(profiler profile info)" 'A "title"'
	equal "$(ask '((t["name"], t["markerCount"]) for t in it["threads"])' thread list)" 'app,4 worker,0'
	equal "$(functions --thread t-0)" \
		'[blocked],300,300 [preempted],0.5,0.5 copy,1,1 main,0,303.5 parse,2,3.5 read,0,300'
	equal "$(functions --thread t-1)" work,1,1
	equal "$(markers --thread t-0)" \
		$'page-faults,3,-,page-faults test:point,4,-,word="\\<a\e blocked,5,300,blocked preempted,309.5,0.5,preempted'
	has "$(profiler marker stack m-2 | xargs)" '[1] app!print [2] app!main'
}

@test "the Profiler shows a real program's inlined function, with the report's weights and lines" {
	needs_recording && program shares
	pfx-record -q -e cpu-clock:u -F 1000 --call-graph dwarf ./shares | pfx-symbolize -q --srcline >stream
	pfx-fmt -o profile.json stream
	load_profile profile.json
	equal "$(ask 'sorted((f["name"], round(f["totalSamples"] * 1e6)) for f in it["functions"])' thread functions |
		xargs -n1 | grep -E '^(mix|work|three_parts|one_part),')" \
		"$(pfx-fmt --format tsv --sort sym stream | awk '$4 ~ /^(mix|work|three_parts|one_part)$/ { print $4 "," $2 }' | sort)"
	has "$(profiler thread samples-top-down)" 'shares!mix (inl)'
	mix=$(ask '([f["functionHandle"]] for f in it["functions"] if f["name"] == "mix")' thread functions)
	profiler function annotate "$mix" >annotated
	has "$(cat annotated)" "Source file: $TESTS/programs/shares.c"
	grep -E "^ *$(grep -n 'state \* state' "$TESTS/programs/shares.c" | cut -d: -f1) +[0-9.]+ms" annotated
}

@test "a recorded sleep is one marker, though it comes in slices" {
	needs_recording
	pfx-record -q --off-cpu sleep 0.7 | pfx-symbolize -q | pfx-fmt -o profile.json
	load_profile profile.json
	equal "$(ask '([m["name"]] for m in it["flatMarkers"])' thread markers --list --category Blocked --min-duration 650)" blocked
}

@test "system calls are markers that have their names, lengths and results" {
	needs_tracefs
	pfx-record -q -e 'raw_syscalls:*' sh -c 'cd /absent 2>&-; exec sleep 0.2' |
		pfx-filter --durations | pfx-fmt -q -o profile.json
	load_profile profile.json
	profiler thread markers --list --limit 0 --json >calls
	has "$(pick '([m["label"]] for m in it["flatMarkers"] if m["name"] == "chdir")' <calls)" '= -1 ENOENT'
	equal "$(pick '([m["category"], 200 <= m["duration"] < 20000] for m in it["flatMarkers"]
		if "nanosleep" in m["name"])' <calls)" Calls,True
}

@test "addresses count from the start of the binary, as symbol servers expect" {
	needs_recording
	for linking in -pie -no-pie; do
		program shares $linking -Wl,--build-id=0x00112233445566778899aabbccddeeff01234567
		base=$(readelf -lW shares | awk '$1 == "LOAD" && !seen++ { print $3 }')
		pfx-record -q -N -e cpu-clock:u -F 200 ./shares | pfx-symbolize -q | pfx-fmt --format firefox >profile
		has " $(pick 'zip((it["shared"]["stringArray"][n] for n in it["shared"]["nativeSymbols"]["name"]),
			it["shared"]["nativeSymbols"]["address"])' <profile) " " work,$(($(address_of shares work) - base)) "
		equal "$(pick '([l["breakpadId"]] for l in it["libs"] if l["name"] == "shares")' <profile)" \
			33221100554477668899AABBCCDDEEFF0
	done
}

@test "a timeline is in order of time, has a file for each span, and outlasts damage" {
	printf '%s cycles app 7 %s\n' 1.5 'main;b' 1 'main;a' 2.25 $'main;\xff"' 9 main | tool make_stream >stream
	samples='zip(it["threads"][0]["samples"]["time"], it["threads"][0]["samples"]["stack"])'
	equal "$(pfx-fmt --format firefox stream | pick "$samples")" '0,2 500,1 1250,3 8000,0'
	has "$(pfx-fmt --format firefox stream | pick '[it["shared"]["stringArray"]]')" $'\ufffd"'
	pfx-fmt --every 5 -o %S.json stream
	equal "$(pick "$samples" <46.json)" 0,0
	equal "$(pick '[[it["meta"]["startTime"]]]' <46.json)" 1000000009000
	head -c -20 stream >damaged
	refuses 1 truncated pfx-fmt -o cut.json damaged
	equal "$(pick "$samples" <cut.json)" '0,2 500,1 1250,3'
	equal "$(tool make_stream </dev/null | pfx-fmt -q --format firefox | pick '[[len(it["threads"])]]')" 0
	refuses 2 'firefox has no use for --weight' pfx-fmt --format firefox --weight count stream
	refuses 1 'No space left' pfx-fmt --format firefox -o /dev/full stream
}

# bats test_tags=check
@test "perf's sums of waits, which have no times, do not stretch the timeline" {
	printf '%s\n' '1 cpu-clock app 1000 main' '18446744070 offcpu-time app 5000 main;wait' | tool make_stream >stream
	refuses 0 'the timeline leaves them out' pfx-fmt -o profile.json stream
	equal "$(pick '[[round(it["meta"]["profilingEndTime"]), it["threads"][0]["markers"]["length"]]]' <profile.json)" 0,0
}
