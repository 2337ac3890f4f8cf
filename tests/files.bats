# What pfx-record -o leaves: a file in perf's format that opens everywhere, and the kept binaries.
load helpers

PERFS=(perf-6.1 perf-6.12 perf-7)
CACHE=.cache/pfx/binaries

count() { columns tid "$@" | wc -l; }

build_id() { readelf -n "$1" | awk '/Build ID/ { print $3 }'; }

record() { pfx-record -q -e cpu-clock:u "$@"; }

commonest() { pfx-symbolize -q "$1" | columns "${2:-sym}" | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }'; }

# Whether the last program in the background has a file with this name open.
holds() { [[ $(ls -l /proc/$!/fd) == *"$1"* ]]; }

# quietly COMMAND...: it succeeds, and has nothing to say on standard error.
quietly() { "$@" 2>warnings && equal "$(<warnings)" ''; }

@test "perf script, report --children, diff and buildid-list read the file without a warning" {
	needs "${PERFS[@]}" && needs_root && program chain
	for z in '' -z; do
		record $z -g -F 500 -e task-clock:u -o before ./chain
		record $z -g -F 500 -e task-clock:u -o raw ./chain
		for perf in "${PERFS[@]}"; do
			echo "$perf $z"
			quietly "$perf" script -G -F tid,time,event --ns -i raw >text
			pfx-fmt -G -F tid,time,event --ns raw | diff -w text -
			quietly "$perf" report --children --stdio -g none --no-inline --time 0%-100% -i raw >table
			grep -E '^ +(9[0-9]|100)\...% +0\.00% .* middle *$' table
			quietly "$perf" diff before raw >difference
			grep -E '^ +(9[0-9]|100)\...% .* leaf' difference
			quietly "$perf" buildid-list -i raw >ids
			grep -x "$(build_id chain) $PWD/chain" ids
		done
	done
}

@test "perf sched timehist reads the file" {
	needs "${PERFS[@]}" && needs_tracefs
	for z in '' -z; do
		pfx-record -q $z -a -e sched:sched_switch,sched:sched_waking -o raw sh -c 'echo $$ >pid; sleep 0.1; sleep 0.01; true'
		for perf in "${PERFS[@]}"; do
			"$perf" sched timehist --no-call-graph -i raw >timeline 2>warnings
			equal "$(grep -v 'do not have callchains' warnings)" ''
			awk -v task="[$(<pid)]" 'index($3, task) && $4 >= 50 { found = 1 } END { exit !found }' timeline
		done
	done
}

# Neither this nor AutoFDO reads compressed records, whoever wrote them.
@test "samply imports the file, with every sample and event" {
	needs samply && needs_recording && program chain
	record -g -F 500 -e page-faults/period=1/u -o raw ./chain
	samply import --save-only -o profile.json raw 2>messages
	equal "$(grep -v '^cmd line: \|^event ' messages)" ''
	"$PYTHON" - >imported <<-END
		import json
		profile = json.load(open("profile.json"))
		print(*(sum(thread[table]["length"] for thread in profile["threads"]) for table in ("samples", "markers")),
		      *{lib["codeId"] for lib in profile["libs"] if lib["name"] == "chain"})
	END
	columns event raw >events
	equal "$(<imported)" "$(grep -c cpu-clock events) $(grep -c page-faults events) $(build_id chain)"
}

@test "AutoFDO makes a profile from the file" {
	needs create_gcov && needs_recording && program chain -no-pie -gdwarf-4
	record -c 500000 -o raw ./chain
	create_gcov --binary chain --profile raw --gcov chain.gcov --use_lbr=false --gcov_version 1
	weight=$(dump_gcov --gcov_version 1 chain.gcov | sed -n 's/^leaf total:\([0-9]*\) .*/\1/p')
	((weight >= $(count raw) / 2 && weight > 10))
}

@test "a file's features and names survive any number of events" {
	needs_perf && needs_tracefs
	events=$(printf 'page-faults/name=fault%d/,' {1..500})
	pfx-record -q -c 1 -e "${events}dummy" --all-user -o raw true
	perf-6.12 script -F event -i raw | sort | uniq -c | same_as <(pfx-fmt -F event raw | sort | uniq -c)
	has "$(perf-6.12 evlist -i raw)" fault500
}

# bats test_tags=threads
@test "a killed recorder's file opens in perf too, and pfx does not take it for whole" {
	needs_perf && needs_tracefs && program counts
	for z in '' -z; do
		background pfx-record $z -e syscalls:sys_enter_close --filter 'fd >= 1000' -o raw$z \
			sh -c './counts closes 50; exec sleep 60'
		has_all() { [ "$(perf_script -F trace -i "$1" | grep -c fd:)" = 50 ]; }
		is_idle() { has_all "$1" && cp "$1" copy && sleep 0.2 && cmp -s "$1" copy; }
		eventually is_idle raw$z
		started+=("$(pgrep -P $!)")
		kill -KILL $!
		has_all raw$z
		run -1 --separate-stderr columns trace.fd raw$z
		equal "${#lines[@]} ${lines[49]}" '50 1049'
		has "${stderr?}" 'the recorder did not finish'
	done
}

# bats test_tags=promise:damage
@test "a file that is truncated or changed anywhere does not pass for whole" {
	needs_recording && program chain
	record -F 200 -o raw ./chain
	size=$(stat -c %s raw)
	for length in 50 200 500 1000 $((size / 2)) $((size - 500)) $((size - 100)) $((size - 1)); do
		head -c $length raw >short
		run -1 pfx-fmt short
	done
	pfx-fmt raw >whole
	for ((offset = 0; offset < size; offset += offset < 800 ? 43 : size / 12)); do
		cp raw changed
		printf '\%o' $(($(od -An -tu1 -j$offset -N1 raw) ^ 4)) | xargs -0 printf |
			dd of=changed bs=1 seek=$offset conv=notrunc status=none
		run -1 cmp -s raw changed
		! pfx-fmt changed >text 2>/dev/null || cmp whole text
	done
	equal "$(count <(cat raw))" "$(count raw)"
}

@test "anything but a file of its own gets the pipe format, and keeps no binaries" {
	needs_recording && program chain && mkfifo fifo
	header_size() { od -An -tu8 -j8 -N8 "$1" | xargs; }
	record -F 200 ./chain >redirected
	record -F 200 -o /dev/stdout ./chain >device
	background cp fifo piped
	record -F 200 -o fifo ./chain
	wait $!
	[ ! -e $CACHE ]
	record -N -F 200 -o raw ./chain
	[ ! -e $CACHE ]
	equal "$(header_size redirected) $(header_size device) $(header_size piped) $(header_size raw)" '16 16 16 104'
}

@test "at a terminal the recorder writes perf.data, and the readers read it" {
	needs script && needs_recording && program chain
	at_terminal() { script -qec "$1" /dev/null; }
	run -2 at_terminal pfx-fmt
	has "$output" 'no input'
	has "$(at_terminal 'pfx-record -e cpu-clock:u -F 200 ./chain')" 'wrote perf.data'
	for reader in 'pfx-symbolize' 'pfx-decode | pfx-symbolize' 'pfx-filter --comms chain | pfx-symbolize'; do
		has "$(at_terminal "$reader | pfx-fmt")" ' leaf+0x'
	done
	has "$(at_terminal pfx-fmt)" /chain
	refuses 1 'it is empty' pfx-fmt </dev/null
}

# bats test_tags=threads
@test "a recording keeps its names when its program is overwritten, rebuilt or removed" {
	needs_recording && program chain && cp chain original
	record -g -F 500 -o raw ./chain
	equal "$(stat -c %a $CACHE $CACHE/"$(build_id chain)" | xargs)" '700 600'
	cp /bin/true chain
	has "$(commonest raw callchain)" 'main;'
	rm chain
	equal "$(commonest raw)" leaf

	# What the cache holds is verified, and a damaged entry is replaced.
	cp /bin/true $CACHE/"$(build_id original)"
	lacks "$(pfx-symbolize -q raw | columns sym,ip)" leaf
	head -c 5000 original >$CACHE/"$(build_id original)"
	record -F 500 -o again ./original
	cmp original $CACHE/"$(build_id original)"
}

@test "only the binaries that samples or their frames hit are kept" {
	needs_recording
	echo 'void pass_on(void (*f)(void)) { f(); }' >caller.c
	echo 'void idle(void) {}' >idle.c
	for name in caller idle; do gcc -shared -fPIC -o $name.so $name.c; done
	gcc -no-pie -o app -x c - -x none "$PWD"/{caller,idle}.so <<-END
		void pass_on(void (*f)(void)), idle(void);
		volatile long watched;
		static void touch(void) { watched = 1; }
		int main(void) { idle(); pass_on(touch); }
	END
	is_kept() { [ -e $CACHE/"$(build_id "$1")" ] && echo yes || echo no; }
	pfx-record -q -e "mem:$(address_of app watched)/8:w:u" -o raw ./app
	equal "$(is_kept app) $(is_kept caller.so) $(is_kept idle.so)" 'yes no no'
	pfx-record -q -g -e "mem:$(address_of app watched)/8:w:u" -o raw ./app
	equal "$(is_kept app) $(is_kept caller.so) $(is_kept idle.so)" 'yes yes no'
}

# bats test_tags=threads
@test "a binary is kept though its container ended before its first sample was drained" {
	needs_namespaces && needs_tracefs && program counts && mkdir private
	# The program is seen when it starts. Its only samples are the last thing that it does.
	background pfx-record -q -g -e syscalls:sys_enter_getppid --filter 'comm == "counts"' -o raw \
		unshare -m sh -c 'mount -t tmpfs none private; mv counts private; exec private/counts threads 4'
	eventually holds counts && held=yes
	touch go
	equal "${held-}" yes
	wait $!
	chains raw | all_match . 'call_once;syscall|call_once.*getppid'
}

@test "a binary that was removed while it ran is kept" {
	needs_recording && program counts
	background ./counts seconds 60
	is_running() { [ "$(</proc/$!/comm)" = counts ]; }
	eventually is_running
	rm counts
	record -p $! --duration 0.3 -o raw
	kill $!
	wait $! || true
	equal "$(commonest raw)" spin
}

@test "a binary is let go once no process maps it" {
	needs_recording && cp /bin/sleep napper
	background pfx-record -q -e dummy -o raw sh -c './napper 30; exec tail -f --pid $PPID /dev/null'
	is_free() { ! holds napper; }
	eventually holds napper
	kill "$(pgrep -P "$(pgrep -P $!)")"
	eventually is_free
	kill $! && wait $!
}

# bats test_tags=threads
@test "the cache is bounded, drops the least recently used first, and is shared safely" {
	needs_recording
	for name in a b c d; do
		gcc -static -nostdlib -o $name -x c - <<-END
			char padding[100000] = "$name";
			void _start(void) { padding[50000]++; __builtin_trap(); }
		END
	done
	keep() { PFX_CACHE_SIZE=350K pfx-record -e page-faults:u -c 1 -o "$1.data" "./$1" 2>>notices || true; }
	ids() { for name; do build_id "$name"; done | sort; }
	keep a && keep b && keep c
	touch -d '1 hour ago' $CACHE/*
	touch -d '2 hours ago' $CACHE/"$(build_id a)"
	touch -d '90 minutes ago' $CACHE/"$(build_id b)"
	keep a && keep d
	equal "$(ls $CACHE)" "$(ids a c d)"

	rm -r $CACHE
	for name in a b c d; do
		for copy in 1 2; do cp $name $name$copy && { keep $name$copy & } && recorders+=($!); done
	done
	wait "${recorders[@]}"
	(($(cat $CACHE/* | wc -c) <= 350 * 1024))
	for entry in "$CACHE"/*; do equal "$(build_id "$entry")" "${entry##*/}"; done

	rm -r $CACHE # A binary that is there already needs no room.
	PFX_CACHE_SIZE=10K run pfx-record -e page-faults:u -c 1 -o raw ./a
	has "$output" 'larger than the cache: raise PFX_CACHE_SIZE'
	PFX_CACHE_SIZE=lots refuses 2 "PFX_CACHE_SIZE: 'lots' is not a size" pfx-record true
}

@test "a cache on a full disk costs a notice, and not the recording" {
	needs_namespaces && program chain && mkdir small
	run -0 unshare -m sh -c 'mount -t tmpfs -o size=1M none small
		XDG_CACHE_HOME=$PWD/small pfx-record -e cpu-clock:u -F 200 -o raw ./chain && ls small/pfx/binaries >kept'
	has "$output" 'No space left on device'
	equal "$(<kept)" ''
	equal "$(commonest raw)" leaf
}
