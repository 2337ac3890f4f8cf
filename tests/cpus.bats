# pfx-symbolize shares its work among the CPUs, and gives the same result on any number of them.
load helpers

# Leaves the output and the notices for `raw` in `expected` and `expected-notices`.
compare_with_one_cpu() {
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	taskset -c "$cpu" pfx-symbolize --srcline raw 2>expected-notices | pfx-fmt --format jsonl >expected
	for _ in 1 2; do
		pfx-symbolize --srcline raw 2>notices | pfx-fmt --format jsonl | cmp expected -
		cmp expected-notices notices
	done
}

# bats test_tags=threads
@test "frames and lines are the same on one CPU as on all" {
	needs_recording
	program chain -gz && mv chain compressed
	program chain
	pfx-record -q -e cpu-clock:u --call-graph dwarf ./chain >first
	# The tools themselves have many units of DWARF.
	pfx-record -q -e cpu-clock:u -F 10000 --call-graph dwarf \
		sh -c './chain; ./compressed; pfx-symbolize -q --srcline first | pfx-fmt' >raw
	compare_with_one_cpu
	has "$(grep -m1 inlined_step expected)" chain.c
}

# bats test_tags=threads,check
@test "jobs that wait for one another all end" { "$BUILD/tests/jobs"; }

# bats test_tags=threads
@test "samples that wait for a large symbol table get their names, and the unnamed are counted" {
	needs_recording
	{ echo .data && seq -f 'filler%.0f: .byte 0' 120000; } >many.s
	program chain many.s -Wl,-z,noexecstack
	objcopy --strip-symbol middle chain
	pfx-record -q -e cpu-clock:u --call-graph dwarf ./chain >raw
	compare_with_one_cpu
	has "$(cat expected)" '"outer"'
	has "$(cat expected-notices)" 'chain: stripped'
}

# bats test_tags=threads
@test "perf's stack dumps give the same frames on one CPU, on all, and through a pipe" {
	needs_recording
	program chain -g0 -fno-asynchronous-unwind-tables && mv chain without-cfi
	program chain -fomit-frame-pointer
	pfx-record -q -e cpu-clock:u --call-graph dwarf ./chain >first
	perf record -qN --no-bpf-event -m 1024 -e cpu-clock:u -F 4000 --call-graph dwarf -o raw \
		sh -c './chain & ./chain signal; wait; ./chain deep; ./without-cfi & ./chain vdso; wait
			pfx-symbolize -q --srcline first | pfx-fmt >text'
	compare_with_one_cpu
	has "$(cat expected)" '"handler"'
	has "$(cat expected-notices)" 'was full'
	pfx-decode raw >samples
	pfx-symbolize --srcline samples | pfx-fmt --format jsonl | cmp expected -
	pfx-decode raw | pfx-symbolize --srcline | pfx-fmt --format jsonl | cmp expected -
	run pfx-symbolize --keep-stacks -o /dev/full raw
	((status))
	has "$output" 'No space left'
}
