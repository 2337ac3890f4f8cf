# Wall-clock profiles. Figures are compared with what the program measured, so they hold under load.
load helpers

# The program is put where the user nobody can run it, and can open it to unwind.
setup_file() {
	shared=$(mktemp -d)
	export shared
	chmod 755 "$shared"
	cd "$shared" && program waits
}

teardown_file() {
	rm -rf "$shared"
}

nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# as USER ARGUMENT...: pfx-record --off-cpu, as root or nobody. Neither needs to reach this directory.
as() {
	local become=()
	[ "$1" = root ] || become=("${nobody[@]}")
	"${become[@]}" /proc/self/fd/9 --off-cpu "${@:2}" 9<"$BUILD/bin/pfx-record"
}

fold() {
	pfx-symbolize -q raw | pfx-fmt -q --format folded "$@" >stacks
}

# The weight of the stacks that match a pattern.
weight() {
	PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { sum += $NF } END { printf "%.0f\n", sum }' stacks
}

measured() {
	awk -v name="$1" '$1 ~ "^(" name ")$" { sum += $2 } END { printf "%.0f\n", sum }' log
}

within_5_percent() {
	(($2 > 0 && $1 * 100 >= $2 * 95 && $1 * 100 <= $2 * 105)) ||
		{ echo "got $1, expected $2" && cat stacks log && false; }
}

# The time from each task's first record to its exit, added up.
lifetimes() {
	pfx-fmt -q --show-task-events -F time --ns raw |
		awk '/COMM exec|FORK/ { sum -= $1 } /EXIT/ { sum += $1 } END { printf "%.0f\n", sum * 1e9 }'
}

@test "known waits are found within 5%, as root and without privilege" {
	needs_root
	renice -n -20 -p $BASHPID # so that other tests add no waits of their own to the program's
	for user in root nobody; do
		as $user "$shared/waits" known >raw 2>log # it aborts if a wait is interrupted
		fold
		within_5_percent "$(weight ';main;known;long_wait;wait_for;epoll_wait;')" "$(measured long_wait)"
		within_5_percent "$(weight .)" "$(lifetimes)"
		short=$(weight ';main;known;short_waits;')
		# Without privilege, a recorder that is kept from running misses some of them.
		[ $user = root ] || {
			((short * 2 > $(measured short_waits)))
			short=$((short + $(weight 'stack missed.;')))
		}
		within_5_percent "$short" "$(measured short_waits)"
		lacks "$(grep epoll_wait stacks)" truncated
	done
}

@test "a preempted thread is told from a blocked one, and has its stack" {
	needs_root
	for user in root nobody; do
		as $user "$shared/waits" compete 500 >raw 2>log
		fold
		# Time that a hypervisor takes counts as running here, but not in the program's figure.
		preempted=$(weight '^waits;.*;\[preempted\] ')
		((preempted > 200000000 && preempted * 100 > $(measured preempted) * 80))
		(($(weight '^waits;.*;spin;.*\[preempted\] ') * 2 > preempted))
		(($(measured blocks))) || equal "$(weight ';spin;.*\[blocked\] ')" 0
		within_5_percent "$(weight .)" "$(lifetimes)"
	done
}

# A starved recorder can lose the exit records that this compares with.
# bats test_tags=alone
@test "two processes that ping-pong sum to their wall time, with few samples" {
	needs_root
	renice -n -20 -p $BASHPID
	for user in root nobody; do
		as $user "$shared/waits" ping-pong 1000 >raw 2>log
		fold
		within_5_percent "$(weight .)" "$(lifetimes)"
		(($(weight .) * 100 >= $(measured both) * 95))
		(($(columns period raw | wc -l) < 10000))
	done
}

# bats test_tags=alone
@test "the clock slows down while switches are many, and still accounts for the running time" {
	needs_root
	renice -n -20 -p $BASHPID
	# Chance decides which of the two gets each sample, and it takes a hundred to even out.
	as root taskset -c 0 "$shared/waits" ping-pong 12000 >raw 2>log
	read -r slow sampled all < <(columns event,period,ip raw | awk '$1 == "task-clock" {
		all += $2; if ($3 !~ /^(0x)?0$/) { sampled += $2; slow += $2 > 5e6 ? $2 : 0 } }
		END { printf "%.0f %.0f %.0f\n", slow, sampled, all }')
	((slow * 2 > all && sampled * 10 > all * 8))
}

# A ring this small overflows unless the records of switches pause.
# bats test_tags=alone
@test "while switches are too many to record, polls find known waits, and births end the pause" {
	needs_root
	renice -n -20 -p $BASHPID
	for user in root nobody; do
		as $user -m 64K --call-graph dwarf,4096 "$shared/waits" flooded >raw 2>log
		pfx-fmt -q --show-lost-events -F time --ns raw | awk -v start="$(measured start)" \
			-v end="$(measured end)" '/LOST/ && $1 * 1e9 > start && $1 * 1e9 < end { exit 1 }'
		as $user "$shared/waits" flooded >raw 2>log
		fold
		within_5_percent "$(weight ';long_wait;wait_for;epoll_wait;')" "$(measured long_wait)"
		within_5_percent "$(weight '^brief;.*\[blocked\] ')" "$(measured brief)"
		(($(weight ';short_waits;') * 10 > $(measured short_waits) * 8))
		waiting=$(weight '^bounce;.*;.(blocked|preempted). ')
		running=$(($(weight '^bounce;') - waiting))
		((running * 100 > $(measured bounce) * 85 && running * 100 < $(measured bounce) * 115))
		# They share a CPU, so each waits for at least as long as the other runs.
		((waiting * 100 > $(measured bounce) * 95))
	done
}

# bats test_tags=alone
@test "a polled wait gets no time in which the recorder was stopped, and keeps its stack at an exec" {
	needs_root
	renice -n -20 -p $BASHPID
	as root "$shared/waits" disrupted >raw 2>log
	fold
	excess=$(($(weight ';before_stop;') - $(measured before_stop)))
	((excess > -250000000 && excess < 250000000))
	equal "$(weight '^true;.truncated.;.unknown.;.blocked. ')" 0
}

# The wait is shorter than the interval between polls, so it is sampled, with an error of about 8%.
# bats test_tags=alone
@test "polls do not miss the wait that follows a burst of running" {
	needs_root
	renice -n -20 -p $BASHPID
	as root "$shared/waits" bursts >raw 2>log
	fold
	percent=$(($(weight ';after_burst;.*\[blocked\] ') * 100 / $(measured after_burst)))
	((percent > 65 && percent < 135)) || { echo "$percent%" && false; }
}

@test "polls divide the time of a simulated thread within 5%" { "$BUILD/tests/polls"; }

@test "the totals stay right when records are lost" {
	needs_root
	as root -F 997 -m 64K "$shared/waits" ping-pong 1000 >raw 2>log
	lacks "$(cat log)" ' 0 lost'
	fold
	total=$(weight .)
	((total * 100 >= $(measured both) * 90 && total * 100 <= $(measured both) * 115))
}

@test "a thread and a child whose forks were lost have their whole lives" {
	needs_root
	as root -m 256K "$shared/waits" unseen >raw 2>log
	(($(pfx-fmt -q --show-task-events -F time raw | grep -c FORK) <= 2))
	# Their names are unknown for as long as the ring overflows.
	pfx-fmt -q --format tsv -F tid,period raw >stacks
	for name in thread child; do
		within_5_percent "$(weight "^$(measured ${name}_tid)\t")" "$(measured $name)"
	done
}

# bats test_tags=alone
@test "the time in which records were lost has its true states, and not the stack of a later wait" {
	needs_root
	renice -n -20 -p $BASHPID
	for user in root nobody; do
		as $user -m 64K --call-graph dwarf,4096 "$shared/waits" held >raw 2>log
		lacks "$(cat log)" ' 0 lost'
		fold
		within_5_percent "$(weight '^newborn;')" "$(measured newborn)"
		within_5_percent $(($(weight .) - $(weight ';.(blocked|preempted). '))) "$(measured ran)"
		long=$(weight ';long_wait;')
		((long * 2 > $(measured long_wait) && long * 100 < $(measured long_wait) * 105))
	done
}

@test "a recording that ends during a loss does not take a spinner for blocked" {
	needs_root
	background "$shared/waits" compete 4000 >/dev/null
	pfx-record --off-cpu -m 64K --call-graph dwarf,4096 -p $! \
		sh -c 'sleep 0.3; kill -STOP $PPID; sleep 1; kill -INT $PPID; kill -CONT $PPID' >raw 2>log
	lacks "$(cat log)" ' 0 lost'
	fold
	(($(weight .) > 1200000000 && $(weight '.blocked. ') * 5 < $(weight .)))
}

# bats test_tags=threads
@test "threads that sleep from before the start until after the end count, and show at once" {
	needs_root
	background "${nobody[@]}" "$shared/waits" idle >ready
	idle=$!
	eventually test -s ready
	for user in root nobody; do
		rm -f stop live
		as $user -q -p $idle --children sh -c 'cat >/dev/null' < <(eventually test -e stop) |
			tee raw | pfx-symbolize -q | columns event,callchain >live &
		for function in idle_main idle_thread idle_child; do
			eventually grep -q "^offcpu-time.*$function;wait_for;epoll_wait" live
		done
		touch stop
		wait $!
		fold
		for function in idle_main idle_thread idle_child; do
			length=$(pfx-symbolize -q raw | columns time,period,callchain |
				awk -v name="$function;wait_for" '$3 ~ name { start = start ? start : $1 * 1e9 - $2; end = $1 * 1e9 }
					END { printf "%.0f\n", end - start }')
			within_5_percent "$(weight "$function;wait_for;")" "$length"
			within_5_percent "$(weight .)" $((3 * length))
		done
	done
	kill -0 $idle # it aborts if it is interrupted
}

@test "-D, -t and events of the user's own leave the weights right" {
	needs_root
	background "$shared/waits" idle >ready
	idle=$!
	eventually test -s ready
	as root -t $idle -D 300 --duration 0.3 >raw
	fold
	lacks "$(cat stacks)" idle_thread
	span=$(pfx-symbolize -q raw | columns time,period | awk '
		NR == 1 { start = $1 * 1e9 - $2 } END { printf "%.0f\n", $1 * 1e9 - start }')
	within_5_percent "$(weight 'idle_main;wait_for')" "$span"
	((span >= 250000000))

	as root -e page-faults "$shared/waits" known >raw 2>log
	fold
	within_5_percent "$(weight '^wall-time;waits;.*;long_wait;')" "$(measured long_wait)"
}

@test "a command that falls asleep during -D is blocked, and has its stacks" {
	needs_root
	as root -D 500 --duration 0.4 "$shared/waits" idle >raw 2>log
	fold
	within_5_percent "$(weight ';wait_for;.*blocked')" "$(weight .)"
}

@test "a thread that executes a program leaves nothing behind under its former tid" {
	needs_root
	# At this rate, a sample has the new tid before the record of the exec comes.
	as root -F 20000 "$shared/waits" exec >raw 2>log
	fold -F +tid
	leader=$(pfx-fmt -q -F pid -G raw | awk 'NR == 1 { print $1 }')
	former=$(($(weight .) - $(weight "^[^;]*-$leader;")))
	((former > 0 && former < $(measured long_wait) / 2))
}

@test "-p suggests --children when the process itself does nothing" {
	needs_root
	background "$shared/waits" idle >ready
	idle=$!
	eventually test -s ready
	eventually sh -c "! grep -q ') [^S]' /proc/$idle/task/*/stat"
	has "$(pfx-record -e cpu-clock -p $idle true 2>&1 >raw)" 'add --children'
	lacks "$(pfx-record -e cpu-clock -p $idle --children true 2>&1 >raw)" 'add --children'
	refuses 2 '--children needs -p' pfx-record --children true
	refuses 2 'cannot be combined' pfx-record --off-cpu -C 0 true
}

@test "every summary understands a wall-clock profile, and perf reads it" {
	needs_perf
	as root "$shared/waits" known >raw 2>log
	pfx-symbolize -q raw >named
	fold
	lacks "$(cat stacks)" offcpu-time
	pfx-fmt --format report named >table
	has "$(sed -n 1p table)" '% blocked'
	# Newer C libraries make the call from a function beneath epoll_wait().
	sed -n 3p table | grep -E 'blocked    (\w*syscall_cancel\w* < )*epoll_wait < wait_for < long_wait < '
	has "$(cat table)" '# offcpu-time: 1.'
	has "$(pfx-fmt --format flamegraph named)" '[blocked]'
	has "$(pfx-fmt --format pprof named | gunzip | strings)" wall-time
	equal "$(perf_script -i raw -F period -G | awk '{ sum += $1 } END { printf "%.0f\n", sum }')" "$(weight .)"
	has "$(perf_script -i raw -F event,ip,sym)" long_wait
}

@test "under pgbench, the report's first rows show a lock in PostgreSQL" {
	needs_root
	postgres=$(echo /usr/lib/postgresql/*/bin/postgres)
	[ -x "$postgres" ] || skip "needs postgresql"
	PATH=${postgres%/*}:$PATH
	export PGHOST=127.0.0.1 PGUSER=bench PGDATABASE=postgres PGPORT
	PGPORT=$($PYTHON -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	install -d -o 65534 "$shared/db"
	(cd / && "${nobody[@]}" initdb -N -A trust -U bench -D "$shared/db" >/dev/null)
	background "${nobody[@]}" env -C / postgres -D "$shared/db" -h $PGHOST -k '' -F 2>server.log
	server=$!
	eventually pg_isready -q
	printf '%s\n' 'BEGIN;' 'SELECT pg_advisory_xact_lock(1);' '\sleep 20 ms' 'END;' >planted.sql
	background pgbench -n -c 8 -T 100 -f planted.sql >/dev/null 2>&1
	eventually sh -c '[ "$(psql -Atc "SELECT count(*) FROM pg_locks WHERE NOT granted")" -ge 6 ]'
	as root -q -p $server --children --duration 1 >raw
	kill -QUIT $server && wait $server
	has "$(pfx-symbolize -q raw | pfx-fmt --format report | sed -n 3p)" 'ProcSleep'
}
