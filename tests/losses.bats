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

@test "the last sample before a ring overflows has its callers" {
	needs_recording && program overflow -ldl
	gcc -O1 -shared -fPIC -DLIBRARY -o loaded.so "$TESTS/programs/overflow.c"
	pfx-record -e cpu-clock:u -F 999 --call-graph dwarf,2048 -m 64K taskset -c 0 ./overflow ./loaded.so >raw 2>err
	lacks "$(<err)" ' 0 lost'
	pfx-symbolize -q raw | columns callchain | all_match 'in_library$' ';main;in_library$'
}
