# pfx-record as other programs drive it: --control, and their spellings of perf's options.
load helpers

CALLS=syscalls:sys_enter_getppid

# A script whose `say` sends a command on descriptor 5, and waits for the answer on 6.
steering() { echo "say() { echo \$1 >&5; [ \"\$(head -c4 <&6)\" = ack ] && head -c1 <&6 >/dev/null; }; $1"; }

channels() { mkfifo commands acks && exec 5<>commands 6<>acks; }

@test "with -D -1, only what happens between enable and disable is recorded" {
	needs_tracefs && program counts && channels
	for channel in fifo:commands,acks fd:5,6; do
		pfx-record -e $CALLS -D -1 --control $channel bash -ec "$(steering '
			./counts calls 100; say enable; ./counts calls 3; say disable
			./counts calls 200; say ping; say enable; ./counts calls 4')" >raw
		equal "$(columns comm raw | grep -c counts)" 7
	done
}

@test "a command that is recorded from its start can be paused, and what starts meanwhile has names" {
	needs_tracefs && program counts && program chain && channels
	pfx-record -e $CALLS --control fd:5,6 bash -ec "$(steering '
		./counts calls 2; say disable; ./counts calls 100; say enable; ./counts calls 3')" >raw
	equal "$(columns comm raw | grep -c counts)" 5
	program chain -DSPIN_MS=100000
	pfx-record -e cpu-clock:u --control fd:5,6 bash -ec "$(steering '
		say disable; ./chain & until grep -q chain /proc/$!/comm; do :; done; say enable
		until [ "$(cut -d" " -f14 /proc/$!/stat)" -gt 15 ]; do sleep 0.05; done; kill $!')" >raw
	pfx-symbolize raw | columns comm,sym | grep -c $'^chain\tleaf$'
}

@test "snapshot starts a file, an unknown command gets a notice, and stop ends the recording" {
	needs_recording && channels
	printf 'dance\nsnapshot\nstop' >&5
	run -0 pfx-record -e cpu-clock:u --control fd:5 --switch-output -o out sleep 600
	has "$output" "unknown command 'dance'"
	files=(out.*)
	equal ${#files[@]} 2
}

# bats test_tags=check
@test "a channel that cannot work is refused" {
	touch plain
	refuses 2 'needs --control' pfx-record -D -1 true
	refuses 2 'is not fifo:' pfx-record -e dummy --control 5 true
	refuses 1 'plain is not a FIFO' pfx-record -e dummy --control fifo:plain true
	refuses 1 'cannot use descriptor 99' pfx-record -e dummy --control fd:99 true
}

# bats test_tags=check
@test "perf's spellings are accepted, and an option that pfx lacks gets advice" {
	pfx-record --dry-run -e cpu-clock '-F 99' -z=3 -s | same_as <(pfx-record --dry-run -e cpu-clock -F 99)
	refuses 2 "'99' is not a level" pfx-record -z=99 true
	pfx-fmt --no-itrace "$TESTS/demo/demo.pfx" | same_as <(pfx-fmt "$TESTS/demo/demo.pfx")
	refuses 2 "'-u': use -p \"\$(pgrep -u USER)\"" pfx-record -u root
	refuses 2 "'--itrace': use perf itself" pfx-fmt --itrace=i1000
	refuses 2 'use it with pfx-fmt' pfx-symbolize --show-lost-events
}

@test "a list of pids may have blanks and newlines, and one that has ended costs a notice" {
	needs_recording && program chain -DSPIN_MS=100000
	true &
	ended=$! && wait $ended
	background ./chain && first=$!
	background ./chain && second=$!
	pfx-record -e cpu-clock:u -p "$first"$'\n'"$ended $second"$'\n' --duration 0.5 >raw 2>notices
	has "$(<notices)" "cannot attach to $ended: no such process"
	equal "$(columns pid raw | sort -u)" "$(printf '%s\n' "$first" "$second" | sort)"
	refuses 1 "cannot attach to $ended: no such process" pfx-record -e cpu-clock:u -p "$ended"
	refuses 2 'the list is empty' pfx-record -p $'\n'
}
