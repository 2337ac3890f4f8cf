# pfx-filter --durations, on programs whose truth is known and against strace.
load helpers

RAW='raw_syscalls:*'

# calls FIELDS [OPTION...]: these fields of the calls in ./raw.
calls() { pfx-filter -i raw --durations "${@:2}" 2>notices | columns "$1"; }
text() { pfx-filter -q -i raw --durations | pfx-fmt -q -F trace; }
record_function() { pfx-record -q -o raw -e "uprobe:$1:$2,uretprobe:$1:$2" "$1" "${@:3}"; }
# Prints the number of lines, if in each the two columns are equal.
count_equal() { awk '$1 != $2 { print "mispaired: " $0; bad = 1 } END { if (!bad) print NR }'; }
needs_paths() { grep -q __filename_val /sys/kernel/tracing/events/syscalls/sys_enter_openat/format || skip "needs paths in tracepoints"; }

# agrees_with_strace EVENTS COMMAND...: in the number of calls and of errors of each name.
agrees_with_strace() {
	strace -f -c -U name,calls,errors -o counts "${@:2}" >/dev/null 2>&1 || true
	pfx-record -q -o raw -e "$1" "${@:2}" >/dev/null 2>&1 || true
	# The recording starts inside the first execve.
	pfx-filter -i raw --durations | pfx-fmt --format tsv --no-header --sort syscall |
		awk '$4 != "execve" { print $4, $3, $5 }' | sort |
		same_as <(awk '$2 ~ /^[0-9]+$/ && $1 !~ /^(total|execve)$/ { print $1, $2, $3 + 0 }' counts | sort)
}

# bats test_tags=check
@test "percentiles are within 0.8%" { "$BUILD/tests/histogram"; }

# bats test_tags=check
@test "wrong uses are explained" {
	refuses 2 'such as 10ms' pfx-filter --min-duration 10
	refuses 2 'such as 10ms' pfx-filter --min-duration ms
	refuses 0 'found no entries with exits' pfx-filter --durations -i "$TESTS/demo/demo.pfx"
	refuses 1 'pfx-filter --durations' pfx-fmt --format folded --weight duration "$TESTS/demo/demo.pfx"
	refuses 0 'pfx-filter --durations' pfx-fmt --format csv -F syscall "$TESTS/demo/demo.pfx"
}

@test "calls and errors are counted as by strace, whichever events record them" {
	needs_tracefs && needs strace
	for events in "$RAW" 'syscalls:*' "$RAW,syscalls:*_openat" "syscalls:sys_enter_openat,$RAW"; do
		agrees_with_strace "$events" ls -R /usr/include/linux /absent
	done
}

@test "a 32-bit program's calls have their own names, also across an exec" {
	needs_tracefs && needs_x86
	gcc -m32 -nostdlib -static -o small -xassembler - <<<'.globl _start
		_start: mov $20, %eax; int $0x80; mov $6, %eax; mov $99, %ebx; int $0x80
		mov $1, %eax; xor %ebx, %ebx; int $0x80'
	./small || skip "needs a kernel that runs 32-bit programs"
	pfx-record -q -o raw -e "$RAW" env ./small
	equal "$(calls syscall,errno | tail -3 | xargs)" 'execve getpid close EBADF'
}

@test "the names are those of the recording's architecture" {
	needs_tracefs && needs_x86
	perf record -q -o here -e "$RAW" true
	sed 's/x86_64\x00\x00/aarch64\x00/' here >raw
	# brk is 12 on x86-64.
	equal "$(calls trace.id,syscall | awk '$1 == 12 { print $2; exit }')" llistxattr
}

@test "text reads like strace's" {
	needs_tracefs && needs_paths
	pfx-record -q -o raw -e 'syscalls:*_openat,syscalls:*_write' sh -c \
		'exec >out; printf "a\0\"\n"; printf %0300d 0; ! cat /absent 2>&-'
	has "$(text)" 'openat(AT_FDCWD, "/absent", O_RDONLY, 0) = -1 ENOENT <0.'
	has "$(text)" 'openat(AT_FDCWD, "out", O_WRONLY|O_CREAT|O_TRUNC, 0666) = '
	has "$(text)" 'write(1, "a\x00\"\n", 4) = 4 <0.'
	has "$(text)" '000"..., 300) = 300 <0.'
	has "$(pfx-fmt -q raw)" '("a\x00\"\n"), count: 0x00000004'
}

@test "duration, syscall and errno are fields everywhere" {
	needs_tracefs
	pfx-record -q -e "$RAW" sh -c 'sleep 0.05; ! cd /absent 2>&-' | pfx-filter --durations >calls
	pfx-filter -i calls -e syscall --filter 'syscall == "chdir" && errno == "ENOENT"' >one
	duration=$(columns duration one)
	((duration > 0))
	equal "$(pfx-fmt -F syscall,errno,duration one)" "syscall=chdir errno=ENOENT duration=$duration "
	equal "$(pfx-fmt --format jsonl --sort syscall,errno --weight duration one)" \
		"$(printf '{"self":N,"total":N,"samples":1,"syscall":"chdir","errno":"ENOENT","errors":1,"p50":N,"p99":N,"max":N}' |
			sed "s/:N/:$duration/g")"
	equal "$(pfx-fmt --format report --sort syscall one | sed -n 2p | xargs)" '# self total calls errors p50 p99 max syscall'
	has "$(pfx-filter -i calls --min-duration 0.05s | columns syscall)" clock_nanosleep
	equal "$(pfx-filter -q -i calls --min-duration 50000us | columns duration | awk '$1 < 5e7')" ''

	echo 'def trace_unhandled(name, context, fields, sample):
		for d in fields, sample: print(d["syscall"], d["errno"], d["duration"])' >all.py
	equal "$(pfx-fmt -s all.py -i one | uniq -c | xargs)" "2 chdir ENOENT $duration"
	echo 'sub raw_syscalls::sys_enter { print "@_[11, 12, 10]" }' >handler.pl
	equal "$(pfx-fmt -s handler.pl -i one)" "chdir ENOENT $duration"
	equal "$(PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners "$PYTHON" -c \
		'import pfx; (s,) = pfx.samples("one"); print(s.syscall, s.errno, s.duration)')" "chdir ENOENT $duration"
}

@test "a stack shows who waits in which call, and for how long" {
	needs_tracefs && program calls
	pfx-record -q -o raw -e "$RAW" --call-graph dwarf ./calls nap
	pfx-filter -i raw --durations | pfx-symbolize -q | pfx-fmt --format folded >out
	(($(awk '/;main;nap;.*;clock_nanosleep [0-9]+$/ { print $NF }' out) >= 60000000))
}

@test "stack dumps are unwound after pairing, that of an exec in the old program" {
	needs_tracefs && program calls
	perf record -qN -m 1024 -o raw -e "$RAW" --call-graph dwarf ./calls exec
	has "$(pfx-filter -q -i raw --durations | pfx-symbolize -q | columns syscall,callchain | grep ^execve)" ';run_true;'
}

@test "a duration is the time from the entry to the exit, and calls keep their order" {
	needs_tracefs && program calls
	pfx-record -q -o raw -e uprobe:./calls:nap,uretprobe:./calls:nap,syscalls:*_clock_nanosleep ./calls nap
	equal "$(calls event | xargs -n2 | uniq -c | xargs)" '3 uprobe:./calls:nap syscall'
	pfx-filter -i raw -e 'u*' | columns time | tr -d . | xargs -n2 | while read -r entry exit; do
		echo $((10#$exit - 10#$entry))
	done | same_as <(calls duration -e 'u*')
	has "$(text)" 'nap(20000) = 20000 <0.'
}

@test "a restart is another call" {
	needs_tracefs && program calls
	pfx-record -q -o raw -e "$RAW" ./calls restart
	equal "$(calls syscall,errno | tail -4 | xargs)" 'read ERESTARTSYS write rt_sigreturn read'
	has "$(text)" ' = ? ERESTARTSYS <0.'
}

@test "an exec by a second thread is paired under its new tid" {
	needs_tracefs && program calls
	pfx-record -q -o raw -e "$RAW" ./calls exec
	equal "$(calls syscall,trace.ret,pid,tid | awk '$1 == "execve" { print $2, $3 != $4 }')" '0 1'
}

@test "recursion in threads, and longjmp" {
	needs_tracefs && program calls
	record_function ./calls descend recurse 100
	equal "$(calls trace.arg1,trace.retval | count_equal)" 1004
	record_function ./calls descend jump
	equal "$(calls trace.arg1,trace.retval | xargs)" '7 7 6 6 5 5 7 7 6 6 5 5 4 4 3 3 2 2 1 1 0 0'
	has "$(<notices)" 'left out 3 calls that did not return, such as one of uprobe:./calls:descend'
}

@test "tail calls, coroutines and exceptions" {
	needs_tracefs && program returns
	record_function ./returns tail
	equal "$(calls trace.retval | xargs)" '0 -101 2 -103 4 -105 6 -107 8 -109'
	record_function ./returns yields
	equal "$(calls duration | wc -l)" 19
	g++ -O2 -g -o throws "$TESTS/programs/returns.cc"
	record_function ./throws parse
	equal "$(calls trace.arg1,trace.retval | xargs)" '0 0 1 1 2 2 4 4'
}

@test "a goroutine's stack may move during a call" {
	needs_tracefs && needs go
	go build -o returns "$TESTS/programs/returns.go"
	record_function ./returns main.deep
	equal "$(calls trace.arg1,trace.retval | awk '{ print $1 * ($1 + 1) / 2, $2 }' | count_equal)" 51
}

# bats test_tags=alone
@test "perf probe's functions are paired, except where the kernel skips returns" {
	needs_tracefs && program calls
	group=pfxtest_$$
	perf probe -q -x ./calls -a "$group:descend=descend level" -a "$group:descend=descend%return \$retval"
	perf record -q -o raw -e "$group:*" ./calls recurse 10 && perf record -q -o deep -e "$group:*" ./calls recurse 20 || true
	perf probe -q -d "$group:*"
	equal "$(calls trace.level,trace.arg1 | count_equal)" 104
	mv deep raw
	equal "$(calls trace.level,trace.arg1 | count_equal)" $((21 + 41 + 61))
	has "$(<notices)" 'the kernel skips returns'
}

@test "no call reaches across lost records" {
	needs_tracefs && needs_two_cpus && program calls
	for recorder in pfx-record 'perf record'; do
		$recorder -q -m 4 -o raw -e 'syscalls:*_lseek' ./calls seek
		count=$(calls trace.offset,trace.ret | count_equal)
		has "$(<notices)" 'were lost'
		((count > 100 && count < 80000))
	done
}

@test "a call that blocks for ever stalls neither samples nor spans" {
	needs_tracefs && program calls && mkfifo raw paired
	background pfx-filter -q -i raw --durations -o paired
	background pfx-fmt -q --every 0.2 --format tsv --sort syscall,errno -o out paired
	background pfx-record -q -o raw -e "$RAW" ./calls block
	recorder=$!
	# The sleep comes after the blocked read, and is the last span's first call.
	eventually grep -qs clock_nanosleep out
	kill -INT $recorder
	wait $recorder
}

@test "merged recordings are paired host by host" {
	needs_tracefs && program calls
	record_function ./calls descend recurse 3
	pfx-decode raw raw | pfx-filter --durations | columns trace.arg1,trace.retval >out
	equal "$(count_equal <out)" 68
}

@test "no call reaches across a time that was disabled, or that a flight recorder overwrote" {
	needs_tracefs && program gap && mkfifo commands acks && exec 5<>commands 6<>acks
	reads=syscalls:sys_enter_readv,syscalls:sys_exit_readv
	pfx-record -q -o raw --control fd:5,6 -e $reads ./gap disable enable
	equal "$(calls trace.vlen,trace.ret | count_equal)" 1
	for size in 1 2 4; do # in some of which the oldest record that is left is an exit
		pfx-record -q -o raw --control fd:5,6 --overwrite -m $size -e $reads ./gap snapshot ping
		paired=$(calls trace.vlen,trace.ret | count_equal)
		[[ $paired =~ ^[0-9]{2,}$ ]] || { echo "$paired" && false; }
	done
}
