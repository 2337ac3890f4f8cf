# Code that moves: whatever a program does to its addresses, a name is right or unknown.
# SEED=N runs these tests with another order of steps.
load helpers

SEED=${SEED:-1}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	local name source=$TESTS/programs/moving.c
	# At fixed addresses, so that an exec puts one program just where the other was.
	for name in a b; do gcc -O1 -D_GNU_SOURCE -no-pie -DNAME=in_$name -o $name "$source" -ldl; done
	for name in lib{0,1,2}; do gcc -O1 -shared -fPIC -DLIBRARY -DNAME="in_$name" -o "$name.so" "$source"; done
}

prepare() {
	needs_recording
	cp "$BATS_FILE_TMPDIR"/{a,b,lib?.so} .
}

# record STEPS ACTIONS [OPTION...]
record() {
	pfx-record -q -e cpu-clock:u "${@:3}" ./a "$SEED" "$1" "$2"
}

remove_maps() {
	xargs rm -f <maps
}

# score PERCENT [FILE]
score() {
	pfx-symbolize -q "${@:2}" | columns time,comm,sym | tool score_names "$1"
}

# bats test_tags=threads,promise:names
@test "moving code has the right names, live" {
	prepare
	record 40 mddojjrrfec | score 60
	remove_maps
}

# bats test_tags=promise:names
@test "moving code has the right names from a file, with and without its perf maps" {
	prepare
	record 40 mddojjrrfec -g >raw
	score 60 raw
	pfx-decode raw | score 60
	remove_maps
	score 60 raw
}

# bats test_tags=promise:names
@test "a reader that stalls does not blur the names of generated code" {
	prepare
	has_nearly_ended() { [ -e log ] && (($(grep -c between log) >= 16)); }
	record 20 jjjr -F 20000 -g | { eventually has_nearly_ended && score 50; }
	remove_maps
}

# bats test_tags=promise:names
@test "moving code has the right names across catalog resets" {
	prepare
	record 40 mddjjrrfen -m 1024 >raw
	# The catalog is reset at 65,536 threads, and each name of a thread counts as one.
	(($(pfx-fmt -q --show-task-events raw | grep -c PERF_RECORD_COMM) > 65536))
	score 60 raw
	pfx-decode raw | score 60
	remove_maps
}

# bats test_tags=threads,promise:names
@test "lost records cost names only until the process has been read again" {
	prepare
	record 60 mdddjrrfecss -m 1 >raw
	refuses 0 'were lost' pfx-decode raw
	score 50 raw
	pfx-decode raw | score 50
	remove_maps
}

# bats test_tags=promise:names
@test "in perf's files, a child's own perf map competes with its parent's" {
	prepare
	perf record -qN --no-bpf-event -e cpu-clock:u -k mono -o raw ./a "$SEED" 12 mrrjf
	score 10 raw
	remove_maps
}

# bats test_tags=promise:names
@test "in perf's files, a loss costs the names of loaded libraries, and not the program's" {
	prepare
	# On one CPU, since perf's record of a loss comes too late for samples on the others.
	perf record -qN --no-bpf-event -e cpu-clock:u -k mono -m 1 -o raw taskset -c 0 ./a "$SEED" 40 mmdds
	refuses 0 'were lost' pfx-decode raw
	score 30 raw
}

# bats test_tags=promise:names
@test "a thread that -i or -t leaves out can replace the code of one that is recorded" {
	prepare && program swap_library -ldl
	names() { pfx-symbolize -q raw | columns comm,sym | grep $'\tin_' | uniq | xargs; }
	touch go
	pfx-record -q -e cpu-clock:u -i ./swap_library new >raw
	equal "$(names)" 'in_lib0 in_lib0 in_lib1 in_lib1'
	for thread in old new; do
		rm go ready
		background ./swap_library $thread
		eventually test -e ready
		pfx-record -q -e cpu-clock:u --switch-events -t $! -o raw \
			sh -c "touch go; while grep -qs 'State:.[RSD]' /proc/$!/status; do sleep 0.05; done"
		equal "$(names)" 'in_lib0 in_lib0 in_lib1 in_lib1'
		equal "$(pfx-fmt -q --show-switch-events -F tid raw | awk '{ print $1 }' | sort -u)" $!
	done
}

# bats test_tags=promise:names
@test "a library that is replaced while the recorder reads another process keeps its names" {
	prepare && program swap_library -ldl && program late_maps -shared -fPIC -ldl
	background ./swap_library old
	swapper=$!
	background sleep 100
	eventually test -e ready
	LATE_MAPS=/proc/$!/maps LD_PRELOAD=$PWD/late_maps ASAN_OPTIONS=verify_asan_link_order=0 \
		pfx-record -q -e cpu-clock:u -p $swapper,$! true >raw
	has "$(pfx-symbolize -q raw | columns comm,sym)" $'in_lib0\tin_lib0'
}

# bats test_tags=promise:names
@test "a library that is loaded while the recorder attaches does not name the one that it replaced" {
	prepare && program swap_library -ldl && program late_maps -shared -fPIC -ldl
	background ./swap_library old attached
	eventually test -e ready
	LATE_MAPS=/proc/$!/maps LD_PRELOAD=$PWD/late_maps ASAN_OPTIONS=verify_asan_link_order=0 \
		pfx-record -q -e cpu-clock:u -p $! \
		sh -c "touch attached; while grep -qs 'State:.[RSD]' /proc/$!/status; do sleep 0.05; done" >raw
	pfx-symbolize -q raw | columns comm,sym >names
	grep -q '^in_lib0' names
	lacks "$(cat names)" $'in_lib0\tin_lib1'
	has "$(cat names)" $'in_lib1\tin_lib1'
}

# bats test_tags=promise:names
@test "a perf map that is removed and made anew is followed" {
	needs_recording && needs_x86 && program restless
	pfx-record -q -e cpu-clock:u ./restless recreate-map >raw
	rm "/tmp/perf-$(columns pid raw | sed -n 1p).map"
	equal "$(pfx-symbolize -q raw | columns sym,dso | grep '\.map$' | cut -f1 | uniq | xargs)" \
		'first_generated second_generated'
}

# peak_of COMMAND...: its largest resident size, in MiB.
peak_of() {
	command time -f %M -o peak "$@" >/dev/null
	echo $(($(tail -n 1 peak) / 1024))
}

# bats test_tags=promise:memory
@test "a large address space is not copied for each child" {
	needs_recording && needs_plain_build && program crowded
	pfx-record -q -e cpu-clock:u -m 1024 ./crowded mappings >raw
	(($(peak_of pfx-symbolize -q raw) < 60))
}

# bats test_tags=promise:memory
@test "the names of code that has been replaced are freed" {
	needs_recording && needs_plain_build && program crowded
	pfx-record -q -e cpu-clock:u ./crowded names >raw
	(($(wc -c <raw) > 50000000))
	(($(peak_of pfx-symbolize -q < <(cat raw)) < 60))
	remove_maps
}

# bats test_tags=promise:memory
@test "threads whose exits were never recorded do not pile up" {
	needs_plain_build
	tool forge --pipe --samples 0 >raw
	# For each thread, a COMM record and the end of a round.
	"$PYTHON" -c 'import struct, sys
for tid in range(1000, 1200000):
    sys.stdout.buffer.write(struct.pack("<IHHII8sIIQ32xIHH", 3, 0, 72, tid, tid, b"gone", tid, tid, 10**13 + tid, 68, 0, 8))' >>raw
	(($(peak_of pfx-decode -q < <(cat raw)) < 200))
}
