# Hardware events, on the PMU that qemu emulates. It counts one cycle for each nanosecond.
load ../guest

@test "the README's pipeline samples real cycles" {
	guest_program chain
	guest_cc f.so -shared -fPIC "$TESTS/bench/keep-symbol.c"
	guest 'pfx-record -e cycles ./chain | pfx-filter f.so --dlarg leaf | pfx-symbolize | pfx-fmt' >out
	# The filter keeps any name with that word in it, and the kernel has some.
	grep -v 'leaf.* (\[kernel' out |
		all_match . '^ +chain +[0-9]+ +[0-9.]+: +[0-9]+ cycles: +[0-9a-f]+ leaf\\+0x[0-9a-f]+ \\(/work/chain\\)$'
}

@test "the default event is the hardware's, with no fallback" {
	guest_program chain
	guest 'pfx-record ./chain' >raw 2>notices
	lacks "$(<notices)" 'software clock'
	has "$(pfx-decode --evlist -v raw)" 'type: 0 (PERF_TYPE_HARDWARE)'
}

@test "cycles is sampled at a fixed period under each of its names" {
	guest_program chain
	has "$(guest 'pfx-record --list --name-only')" cpu_cycles
	for event in cycles:u cpu_cycles:u armv8_pmuv3/cpu_cycles/u armv8_pmuv3/event=0x11/u r11:u; do
		guest "pfx-record -e $event -c 1000000 ./chain | pfx-symbolize -q" | columns period,sym >out
		all_match leaf '^1000000\t' <out
	done
}

@test "the leader of a group reads its members' counters" {
	guest_program counts
	guest "pfx-record -e '{cycles,faults}:S' -c 200000 ./counts faults 5000" | columns event,period >out
	all_match cycles '\t[1-9][0-9]*$' <out
	# The faults after the last sample are not read, and the program's start adds some.
	faults=$(awk '/faults/ { sum += $2 } END { print sum }' out)
	((faults > 4000 && faults < 5500))
}

@test "an event that the PMU lacks is refused by name" {
	refuses 1 LLC-load-misses guest 'pfx-record -e LLC-load-misses true'
}
