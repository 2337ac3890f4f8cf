# pfx-symbolize shares its work among the CPUs, and gives the same result on any number of them.
load helpers

# bats test_tags=threads
@test "frames, lines and notices are the same on one CPU as on all" {
	needs_recording
	program chain -gz && mv chain compressed
	program chain
	pfx-record -q -e cpu-clock:u --call-graph dwarf ./chain >first
	# The tools themselves have many units of DWARF.
	pfx-record -q -e cpu-clock:u -F 10000 --call-graph dwarf \
		sh -c './chain; ./compressed; pfx-symbolize -q --srcline first | pfx-fmt' >raw
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	taskset -c "$cpu" pfx-symbolize --srcline raw 2>expected-notices | pfx-fmt --format jsonl >expected
	has "$(grep -m1 inlined_step expected)" chain.c
	for _ in 1 2 3; do
		pfx-symbolize --srcline raw 2>notices | pfx-fmt --format jsonl | cmp expected -
		cmp expected-notices notices
	done
}
