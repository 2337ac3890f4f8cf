# pfx-record --switch-output and its companions: a recorder that runs for days.
load helpers

CLOSES=(-e syscalls:sys_enter_close --filter 'fd >= 1000')

finished() { compgen -G "${1:-raw}.[0-9]*" | sort; }

has_files() { (($(finished | wc -l) >= $1)); }

# Asks the last program in the background for new files until there are so many, or until it ends.
switch_until() {
	local files=()
	while ((${#files[@]} < $1)) && kill -USR2 $! 2>/dev/null; do
		sleep 0.01
		files=(raw.[0-9]*)
	done
}

# each_alone FIELDS [OPTION...]: the samples of all the files, each of which is read by itself.
each_alone() {
	local file
	for file in $(finished); do pfx-symbolize -q "${@:2}" "$file" | columns "$1" || return; done
}

# bats test_tags=threads
@test "known counts are exact across 100 files under load, and each file has its names" {
	needs_tracefs && program counts
	cat >load <<-'END'
		loop() { until [ -e stop ]; do ./counts closes 100; echo >>runs; sleep 0.01; done; }
		loop & loop & loop && wait
	END
	background pfx-record -q -g "${CLOSES[@]}" -m 2048 --switch-output -o raw sh load
	eventually test -e runs
	switch_until 100
	touch stop
	wait $!
	has_files 101
	[ ! -e raw ]
	rm counts
	each_alone time,pid,comm,trace.fd,callchain --no-inline --kallsyms /dev/null >samples
	equal "$(cut -f4 samples | sort -n | uniq -c | xargs)" "$(seq -f "$(wc -l <runs) %g" 1000 1099 | xargs)"
	equal "$(cut -f2,4 samples | sort | uniq -d)" ''
	cut -f1 samples | sort -cn
	cut -f3,5 samples | all_match . '^counts\t.*;main;[_A-Za-z]*close'
}

@test "each file names the kernel, the threads and the cgroups that were there before it" {
	needs_perf && program counts
	background ./counts seconds 60
	spinner=$!
	background pfx-record -q -e cpu-clock -F 2000 -g --all-cgroups -p $spinner -z --switch-output=1K -o raw
	eventually has_files 4
	kill $! && wait $!
	kill $spinner
	rm counts
	each_alone comm,cgroup,sym,dso --kallsyms /dev/null >samples
	equal "$(cut -f1,2 samples | sort -u | wc -l)" 1
	all_match . '^counts\t/' <samples
	all_match 'kernel|vdso|counts$' '\t[_a-z][^\t]*\t[^\t]*$' <samples
	third=$(finished | sed -n 3p)
	perf-6.12 script -G -F comm,tid,time,ip,dso -i "$third" 2>warnings | diff -w - <(pfx-fmt -G -F comm,tid,time,ip,dso "$third")
	equal "$(<warnings)" ''
}

@test "moving code has the right names in each file" {
	needs_recording
	source=$TESTS/programs/moving.c
	for name in a b; do gcc -O1 -D_GNU_SOURCE -no-pie -DNAME=in_$name -o $name "$source" -ldl; done
	for name in lib{0,1,2}; do gcc -O1 -shared -fPIC -DLIBRARY -DNAME="in_$name" -o "$name.so" "$source"; done
	background pfx-record -q -e cpu-clock:u --switch-output -o raw ./a "${SEED:-1}" 40 mddojjjrrfec
	eventually test -e log
	switch_until 30
	wait $!
	has_files 5
	xargs rm -f <maps
	rm a b lib?.so
	each_alone time,comm,sym | tool score_names 60
}

@test "counters start from 0 in each file" {
	needs_tracefs && program counts
	background pfx-record -q -e '{syscalls:sys_enter_getppid/period=100/,syscalls:sys_exit_getppid}:S' -m 1024 \
		--switch-output=1K -o raw taskset -c 0 ./counts calls 100000000000
	eventually has_files 3
	kill $! && wait $!
	each_alone event,period | all_match . '\t(99|100)$'
}

@test "files are switched by time and by size, named as in perf, and limited in number" {
	needs_recording && program counts
	background pfx-record -e cpu-clock --switch-output=1s ./counts seconds 60 2>notices
	eventually compgen -G 'perf.data.[0-9]*'
	kill -USR2 $! && kill $! && wait $!
	first=$(finished perf.data | head -1)
	[[ $first =~ ^perf\.data\.$(date +%Y)[0-9]{12}$ ]]
	equal "$(sed -n 's/.*wrote //p' notices)" "$(finished perf.data)"
	columns time "$first" | awk 'NR == 1 { start = $1 } END { exit !($1 - start > 0.5 && $1 - start < 2) }'

	touch raw.2020010100000000
	background pfx-record -e cpu-clock -g --switch-output=20K,signal --switch-max-files 2 -o raw ./counts seconds 60 2>notices
	has_written() { (($(grep -c wrote notices) >= 4)); }
	eventually has_written
	kill $! && wait $!
	equal "$(finished | tail -n +2)" "$(sed -n 's/.*wrote //p' notices | tail -2)"
	(($(stat -c %s "$(finished | sed -n 2p)") > 20 * 1024))

	pfx-record -q --timestamp-filename -o once true
	pfx-fmt "$(finished once)" >/dev/null
	[ ! -e once ]
}

@test "--max-size ends the recording, and the file is whole" {
	needs_recording && program counts
	run -0 pfx-record -e cpu-clock -g --max-size 50K -o raw ./counts seconds 600
	has "$output" 'reached --max-size'
	(($(stat -c %s raw) >= 50 * 1024))
	has "$output" ": $(columns tid raw | wc -l) samples"
	pfx-record -q -e cpu-clock -g --max-size 50K ./counts seconds 600 | pfx-fmt >/dev/null
}

# bats test_tags=threads
@test "each snapshot of the flight recorder is whole, in one file or in its own" {
	needs_tracefs && program counts
	for switch in '' --switch-output; do
		rm -f raw* did* go*
		background pfx-record -q -g --overwrite $switch "${CLOSES[@]}" -o raw sh -c \
			'for i in 3 5 7; do ./counts closes $i; touch did$i; until [ -e go$i ]; do sleep 0.02; done; done'
		total=0
		for i in 3 5; do
			eventually test -e did$i
			kill -USR2 $!
			has_snapshot() { [ "$(columns tid "$(compgen -G "raw${switch:+.[0-9]*}" | sort | tail -1)" 2>&1 | wc -l)" = "$1" ]; }
			[ "$switch" ] && total=$i || total=$((total + i))
			eventually has_snapshot $total
			[ "$switch" ] || eventually pfx-decode -o decoded raw
			touch go$i
		done
		touch go7
		wait $!
	done
	equal "$(for file in $(finished); do chains "$file" | grep -c ';main;'; done | xargs)" '3 5 7'
}

@test "a full disk ends the recording with an error, and only whole files get their final names" {
	needs_namespaces && program counts && mkdir small
	run -1 unshare -m sh -c 'mount -t tmpfs -o size=300K none small
		pfx-record -e cpu-clock -g --switch-output=30K -o small/raw ./counts seconds 600
		status=$?; cp small/* .; exit $status'
	has "$output" 'cannot write small/raw: No space left on device'
	has_files 1
	each_alone comm | all_match . counts
	run -1 pfx-fmt raw
	lacks "$output" damaged
}

@test "wherever the disk fills up, the file reads as truncated, and never as damaged" {
	pfx-record -q -e dummy -o whole true
	for limit in $(seq 128 128 "$(stat -c %s whole)"); do
		rm -f short
		prlimit --fsize="$limit" pfx-record -e dummy -o short true 2>&1 | cat >message || true
		pfx-fmt short 2>>errors || true
	done
	has "$(<errors)" 'the recorder did not finish'
	all_match . ': truncated' <errors
}

@test "names that no mapping holds, as of V8's bytecode, do not pile up from file to file" {
	needs_recording
	cat >runtime.py <<-'END'
		import ctypes, mmap, os, time
		code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
		with open(f"/tmp/perf-{os.getpid()}.map", "w", buffering=1) as names:
		    print(f"{ctypes.addressof(ctypes.c_char.from_buffer(code)):x} 10 real_code", file=names)
		    try:
		        for turn in range(1, 2000):
		            names.write("".join(f"{turn << 20 | i << 4:x} 10 bytecode{turn}.\n" for i in range(200)))
		            time.sleep(0.05)
		            if os.path.exists("stop"):
		                break
		    finally:
		        os.remove(names.name)
	END
	background pfx-record -q -e cpu-clock --switch-output=1s -o raw "$PYTHON" runtime.py
	has_forgotten() { has_files 2 && ! grep -qF bytecode1. "$(finished | tail -1)"; }
	eventually has_forgotten && forgot=yes
	touch stop
	wait $!
	equal "${forgot-}" yes
	grep -qF bytecode1. "$(finished | head -1)"
	grep -q real_code "$(finished | tail -1)"
}

# bats test_tags=check
@test "the options of switching refuse what they cannot do" {
	refuses 2 "'5' is not signal, a time" pfx-record --switch-output=5 true
	refuses 2 "'0s' is not signal" pfx-record --switch-output=0s true
	refuses 2 "'99999999999G' is not a size" pfx-record --max-size 99999999999G true
	refuses 2 'needs --switch-output' pfx-record --switch-max-files 2 true
	refuses 2 'and not a size' pfx-record --overwrite --switch-output=1M true
	refuses 2 'need a regular file' pfx-record -e dummy --switch-output -o - true
}
