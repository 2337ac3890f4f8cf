# Lost records: what they cost, and who says so.
load helpers

# record_with_loss EVENTS: perf's recording of a library that is loaded before a ring overflows.
record_with_loss() {
	needs_perf && program overflow -ldl
	gcc -O1 -shared -fPIC -DLIBRARY -o loaded.so "$TESTS/programs/overflow.c"
	# The kernel reports a loss with the next record in the same ring, so the program stays on one CPU.
	perf-6.12 record -qN --no-bpf-event -e "$1" -m 2 -o raw taskset -c 0 ./overflow ./loaded.so
	has "$(pfx-fmt -q --show-lost-events raw)" PERF_RECORD_LOST
}

# The commonest name among the last samples of a stream.
last_name() {
	columns sym | tail -20 | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }'
}

# bats test_tags=promise:notices
@test "a library that perf's loss may have replaced is unknown, and the notice's remedy works" {
	record_with_loss cpu-clock:u
	equal "$(pfx-symbolize raw 2>err | last_name)" '[unknown]'
	has "$(<err)" 'samples in loaded.so are [unknown]'
	has "$(<err)" 'pfx-symbolize --trust-mappings'
	equal "$(pfx-symbolize --trust-mappings raw 2>err | last_name)" in_library
	lacks "err: $(<err)" unknown
	refuses 0 'pfx-decode --trust-mappings' pfx-decode raw
	equal "$(pfx-decode --trust-mappings raw | pfx-symbolize -q | last_name)" in_library
	pfx-decode -q raw >stream
	refuses 0 'no effect on a sample stream' pfx-symbolize --trust-mappings stream
}

@test "libraries keep their names where perf's counts show that only samples were lost" {
	record_with_loss dummy:u,cpu-clock:u
	equal "$(pfx-symbolize -q raw | last_name)" in_library
}

# bats test_tags=promise:names
@test "they do not where the event that writes mappings lost records too" {
	record_with_loss cpu-clock:u,task-clock:u
	equal "$(pfx-symbolize -q raw | last_name)" '[unknown]'
}

# bats test_tags=check,promise:notices
@test "losses and throttling are mentioned once in a pipeline, by its last reader" {
	tool forge --pipe >raw
	# That has a loss already. This adds a PERF_RECORD_THROTTLE.
	"$PYTHON" -c 'import struct, sys
sys.stdout.buffer.write(struct.pack("<IHH3QIIQQQIIQ", 5, 0, 80, 6 * 10**9, 7, 7, 100, 100, 6 * 10**9, 7, 7, 1, 0, 7))' >>raw
	export PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners
	for pipeline in 'pfx-fmt raw' 'pfx-decode raw | pfx-filter | pfx-symbolize | pfx-fmt | cat' \
		'pfx-decode raw | pfx-symbolize -o stream' 'cat stream | pfx-fmt' \
		"$PYTHON -c 'import pfx; list(pfx.samples(\"raw\"))'"; do
		sh -c "$pipeline" >/dev/null 2>err
		equal "$(grep -c '13 samples were lost' err) $(grep -c 'throttled sampling 1' err)" '1 1'
	done
}

@test "a report and a flame graph count the lost samples, and a span only its own" {
	tool forge | pfx-symbolize -q >stream
	has "$(pfx-fmt -q --format report stream)" 'samples (13 lost while recording)'
	has "$(pfx-fmt -q --format flamegraph stream)" '(13 samples lost while recording)</text>'
	echo '1 cpu-clock app 1 main' | tool make_stream >whole
	lacks "$(pfx-fmt --format flamegraph whole)" 'lost while'
	lacks "$(pfx-fmt -q --baseline stream whole)" 'lost while'
	printf '%s cpu-clock app 1 main\n' 9000 9001 | tool make_stream | cat stream - >longer
	pfx-fmt -q --format report --every 1 longer >spans
	equal "$(grep -c '13 lost while' spans)" 1
}

# Writes `raw` with a PERF_RECORD_LOST_SAMPLES that has these flags in place of its PERF_RECORD_LOST.
as_lost_samples() {
	"$PYTHON" -c 'import re, struct, sys
lost = struct.pack("<IHH", 2, 0, 72) + b".{8}(" + struct.pack("<Q", 13) + b")"
header = struct.pack("<IHH", 13, int(sys.argv[1]), 64)
raw = re.sub(lost, lambda found: header + found[1], open("raw", "rb").read())
sys.stdout.buffer.write(raw)' "$1"
}

@test "the samples that perf's --filter dropped are not lost" {
	tool forge --pipe >raw
	as_lost_samples 32768 >filtered
	pfx-fmt filtered >/dev/null 2>err
	has "$(pfx-decode --stats filtered)" LOST_SAMPLES
	PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners "$PYTHON" -c 'import pfx; list(pfx.samples("filtered"))' 2>>err
	run ! grep 'were lost' err
}

@test "a larger -m is advised only if a ring was full" {
	tool forge --pipe >raw
	refuses 0 'record with a larger -m' pfx-fmt raw
	as_lost_samples 0 >missed
	refuses 0 '13 samples were lost while recording: record at a lower rate' pfx-fmt missed
}

# Whether the clock misses periods depends on the machine, but this ring cannot fill up.
@test "the recorder does not advise a larger -m for the periods that a clock missed" {
	needs_recording
	lacks "$(pfx-record -e cpu-clock -F max -m 8M -o raw true 2>&1)" 'larger -m'
}

@test "the last sample before a ring overflows has its callers" {
	needs_recording && program overflow -ldl
	gcc -O1 -shared -fPIC -DLIBRARY -o loaded.so "$TESTS/programs/overflow.c"
	pfx-record -e cpu-clock:u -F 999 --call-graph dwarf,2048 -m 64K taskset -c 0 ./overflow ./loaded.so >raw 2>err
	lacks "$(<err)" ' 0 lost'
	pfx-symbolize -q raw | columns callchain | all_match 'in_library$' ';main;in_library$'
}
