# The promises under "What you can rely on" in pfx(7). In that page's source, a comment such as
# "promise:memory" comes before each one, and the tests that hold it have the same word as a tag.
# TAG=promise:memory tests/run build runs them. This file has those that fit no other topic.
load helpers

READERS=(pfx-decode pfx-filter pfx-symbolize pfx-fmt)

# bats test_tags=check
@test "each promise has a name, and each name has tests" {
	sed -n '/^\.Ss What you can rely on/,/^\.El/p' "$TESTS/../man/pfx.7" >section
	equal "$(grep -A1 '^\.It' section | grep -c promise:)" "$(grep -c '^\.It' section)"
	grep -h '^# bats test_tags' "$TESTS"/*.bats | grep -o 'promise:[a-z-]*' | sort -u |
		same_as <(grep -o 'promise:[a-z-]*' section | sort)
}

# Whether the process has a handler for SIGINT, which is bit 1 of this mask.
catches_interrupt() {
	[[ $(<"/proc/$1/comm") == pfx-* ]] && grep -q '^SigCgt:.*[2367abef]$' "/proc/$1/status"
}

# bats test_tags=check,promise:interrupt
@test "a reader outlives one Ctrl-C, and a second one ends it" {
	mkfifo silent
	exec {writer}<>silent
	has_handled() { ! catches_interrupt "$1"; }
	for tool in "${READERS[@]}"; do
		background "$tool" -i silent -o out
		eventually catches_interrupt $!
		kill -INT $!
		eventually has_handled $!
		grep -q '^State:.[RSD]' "/proc/$!/status"
		kill -INT $!
		wait $! && status=0 || status=$?
		equal $status 130
	done
	exec {writer}>&-
}

# bats test_tags=promise:damage
@test "the recorder's stream is known to be truncated at the end of any record" {
	needs_recording
	pfx-record -q -e cpu-clock:u true >raw
	for size in $(pfx-decode --dump raw | awk '{ print $1 }'); do
		head -c "$size" raw >part
		refuses 1 truncated pfx-fmt part
	done
	((size > 1000))
}

# bats test_tags=check,promise:damage
@test "a changed value is placed by its block, and fails every later stage" {
	tool forge | pfx-decode -q >stream
	LC_ALL=C sed 's/absent/absurd/' stream >changed
	run bash -c 'pfx-filter -i changed | pfx-symbolize | pfx-fmt; echo "${PIPESTATUS[*]}"'
	equal "${lines[-1]}" '1 1 1'
	has "$output" 'at byte'
	lacks "$output" absurd
}

# bats test_tags=promise:memory
@test "no reader's memory grows with the number of processes, files and addresses" {
	needs_plain_build && needs /usr/bin/time
	measured() { /usr/bin/time -f %M -o "$1.$count" "$1" -q "${@:2}"; }
	# The first count is enough to fill every table that has a limit.
	for count in 150000 350000; do
		equal "$(tool churn $count | measured pfx-decode | measured pfx-filter |
			measured pfx-symbolize | measured pfx-fmt -F tid | wc -l)" $count
	done
	for tool in "${READERS[@]}"; do
		echo "$tool: $(cat "$tool".*0 | xargs) KiB"
		(($(<"$tool.350000") - $(<"$tool.150000") < 4000))
	done
}

# bats test_tags=check,promise:text
@test "a name cannot control the terminal from a notice, a description or a report" {
	tool forge --pipe --path $'/absent/a\033[2J\nforged' --host $'h\033[2J\nforged' >raw
	for command in 'pfx-symbolize -o stream raw' 'pfx-decode --'{header,dump,buildids}' raw' \
		'pfx-decode --dump stream' 'pfx-fmt --header --show-mmap-events stream' \
		'pfx-fmt --format '{report,annotate,folded}' stream'; do
		$command >out 2>&1
		lacks "$command: $(<out)" $'\033'
		lacks "$command: $(<out)" $'\nforged'
	done
}

# bats test_tags=check,promise:text
@test "a script gets a name as data, even if it reads like code" {
	name=$'/a"\'\\n{0}%s$(false)'
	tool forge --path "$name" --samples 1 >raw
	printf 'def process_event(event):\n    print(event["dso"])\n' >show.py
	equal "$(pfx-fmt -q raw -s show.py)" "$name"
}

# pfx-record 0.1 made 0.1.raw of tests/golden/app, and its copy of the vDSO was then taken out.
# bats test_tags=check,promise:releases
@test "a raw stream of 0.1 opens, and prints as it did" {
	pfx-symbolize --debug-dir "$TESTS/golden" "$TESTS/releases/0.1.raw" |
		columns comm,tid,time,period,ip,sym,callchain | same_as "$TESTS/releases/0.1.txt"
}

# bats test_tags=check,promise:releases
@test "every option of 0.1 is still there" {
	while read -r tool options; do
		present=$("$tool" --help | grep -oE '^ {2,6}(-[a-zA-Z]\b,? ?)?(--[-a-z]+)?' | tr ',\n' ' ')
		for option in $options; do
			has "$tool $present " " $option "
		done
	done <"$TESTS/releases/0.1.options"
	[ "$present" ]
}
