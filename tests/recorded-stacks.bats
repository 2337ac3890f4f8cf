# pfx-record: the call chains that it completes, and the stack dumps that it keeps to itself.
load helpers

CHAIN='^_start;.*main;outer;middle;inlined_step;leaf$'

record() { pfx-record -q -e cpu-clock:u --call-graph dwarf "$@" >raw; }

@test "no memory of the program is recorded, except with --keep-stacks" {
	needs_recording && program secrets -O0
	export TOKEN=made-up-secret
	for options in '--call-graph dwarf' -g '-g --keep-stacks' '-e {cs,cpu-clock}:S --call-graph dwarf'; do
		# shellcheck disable=SC2086
		pfx-record -q -e cpu-clock $options sh -c '/bin/true; /bin/true; ./secrets' >raw
		has "$(pfx-symbolize -q raw | columns comm)" secrets
		equal "$(grep -ac $TOKEN raw)" 0
		equal "$(pfx-decode --evlist -v raw | grep -c 'REGS_USER\|STACK_USER')" 0
	done
	record --keep-stacks ./secrets
	grep -qa $TOKEN raw
	has "$(chains raw)" 'main;spin'
}

@test "-g records no data that the frame pointer's register points to" {
	needs_recording && program stray_frame_pointer -fomit-frame-pointer
	pfx-record -q -e cpu-clock:u -g ./stray_frame_pointer >raw
	chains raw | all_match 'spin$' ';spin$'
	equal "$(grep -ac hunter22 raw)" 0
}

@test "a signal handler's caller is the first byte of the trampoline" {
	needs_recording && needs_x86 && program chain -static
	for keep in '' --keep-stacks; do
		record $keep ./chain signal
		chains raw | all_match 'leaf$' ';__restore_rt;handler;'
	done
}

@test "the registers that were asked for stay, and so do the fields after them" {
	needs_recording && needs_x86 && program chain
	for method in fp dwarf; do
		pfx-record -q -e cpu-clock:u --call-graph $method --user-regs=ax,ip --intr-regs=ip ./chain >raw
		pfx-fmt -F uregs,iregs raw | awk 'NF { n++ } NF && !(NF == 5 && $2 == $5 && $4 ~ /^AX:/) { print; exit 1 } END { exit !n }'
	done
}

@test "-g neither skips nor doubles the caller of a function without a frame" {
	needs_recording && program frameless -O2 -fno-omit-frame-pointer -Wl,-z,now
	pfx-record -q -e cpu-clock -F 10000 -g --user-callchains ./frameless >raw
	chains raw >out
	all_match 'leaf$' ';main;outer;inner;leaf$' <out
	all_match 'leaf$|inner$|outer$' ';main;outer(;inner(;leaf)?)?$' <out
	all_match 'getppid$' ';main;ask;[_a-zA-Z]*getppid$' <out
	# Without libc's debug file, memset has no name.
	all_match ';fill;' ';main;fill;[^;]*$' <out
	equal "$(grep -c ';main;[^;]*memset' out)" 0
}

@test "-g gives a probe at a function's entry each caller once, in a recursion too" {
	needs_tracefs
	for flags in -O0 -O2 '-O2 -fcf-protection=none'; do
		# shellcheck disable=SC2086
		program frameless $flags -fno-omit-frame-pointer
		pfx-record -q -g -e uprobe:./frameless:recurse ./frameless recurse >raw
		equal "$(chains raw | sed 's/.*;main;//; s/recurse/r/g' | xargs)" 'r r;r r;r;r r;r;r;r'
	done
}

@test "a program that is deleted while it runs, in a mount namespace, is unwound" {
	needs_namespaces && program chain -fomit-frame-pointer -DSPIN_MS=500
	mkdir builds private && mv chain builds/
	record unshare -m sh -c 'mount -t tmpfs none private && cp builds/chain private/ && exec 3<private/chain &&
		rm private/chain && exec /proc/self/fd/3'
	chains raw --debug-dir builds | all_match 'leaf$' "$CHAIN"
}

@test "short processes that change CPUs are unwound with the mappings of their time" {
	needs_recording && needs_two_cpus
	program chain -fomit-frame-pointer -no-pie -DSPIN_MS=3 -O1 && mv chain other
	program chain -fomit-frame-pointer -no-pie -DSPIN_MS=3
	record sh -c 'for i in $(seq 15); do taskset -c 0 ./chain; taskset -c 1 ./other; done'
	chains raw | all_match 'leaf$' "$CHAIN"
}

@test "a flight recorder unwinds the samples of processes that ended long before" {
	needs_recording && program chain -fomit-frame-pointer -DSPIN_MS=30
	record -F 1000 --overwrite sh -c './chain; sleep 2.5'
	chains raw | all_match 'leaf$' "$CHAIN"
}

# bats test_tags=threads
@test "a large batch is unwound on several threads, and no sample is lost or changed" {
	needs_tracefs && needs_two_cpus && program counts
	# A flight recorder's samples come in one batch.
	pfx-record -q -e syscalls:sys_enter_getppid --call-graph dwarf,2048 --overwrite -m 16M ./counts calls 5000 >raw
	equal "$(chains raw | grep -c '^_start;.*;main;syscall')" 5000
}
