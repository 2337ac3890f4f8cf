# Bad input, faults, and the rules that every tool keeps.
load helpers

READERS=(pfx-decode pfx-filter pfx-symbolize pfx-fmt)

# Under caps on time and, where the sanitizers allow it, on memory.
capped() {
	(is_sanitized || ulimit -d 500000; exec timeout 20 "$@")
}

stream() { "$PYTHON" -c "import struct, sys; sys.stdout.buffer.write(b'PFXSTRM\n' + $1)"; }

# bats test_tags=check
@test "lib/base" { "$BUILD/tests/base"; }
# bats test_tags=check,promise:memory
@test "address spaces, symbol tables and JIT names" { "$BUILD/tests/addresses"; }

# bats test_tags=promise:damage
@test "a stream survives being written again, split, reset and truncated" {
	tool forge --pipe --samples 30 >raw
	tool forge --pipe --zstd 83 >compressed
	zstd -dc "$TESTS/demo/demo.pfx" >stored
	"$BUILD/tests/streams" raw compressed stored
}

# bats test_tags=check,promise:releases
@test "the stored stream of format 1 opens, and a reader written from pfx-stream(5) agrees" {
	columns comm,tid,time,period,ip,sym,dso,callchain "$TESTS/demo/demo.pfx" >out
	equal "$(wc -l <out)" 300
	zstd -dc "$TESTS/demo/demo.pfx" | tool read_stream | diff out -
}

# bats test_tags=check
@test "the wrong kind of file is told what it seems to be" {
	echo 'app 1 2.0: cycles' >text && gzip -k text && : >empty
	for tool in "${READERS[@]}"; do
		refuses 1 text "$tool" -i text
		refuses 1 gzip "$tool" -i text.gz
		refuses 1 empty "$tool" -i empty
		refuses 1 ELF "$tool" -i /bin/sh
		refuses 1 directory "$tool" -i .
		refuses 1 'No such file' "$tool" -i absent
		refuses 2 --wrong "$tool" --wrong
		has "$("$tool" --version)" "$tool"
	done
}

# bats test_tags=check,promise:damage
@test "damage fails every later stage, and costs only what follows it" {
	tool forge --pipe --samples 100 | head -c -200 >raw
	run bash -c 'pfx-decode raw | pfx-filter | pfx-symbolize -z | pfx-fmt --format folded -F -period >out
		echo "${PIPESTATUS[*]}"'
	equal "${lines[-1]}" '1 1 1 1'
	has "$(grep ^pfx-decode: <<<"$output")" 'at byte'
	equal "$(awk '{ n += $NF } END { print n }' out)" 99
}

@test "a watermark without its time is damage" {
	stream "struct.pack('<3IQ2I', 1, 12, 8, 5, 14, 0)" >whole
	pfx-fmt whole
	stream "struct.pack('<6I', 1, 12, 4, 5, 14, 0)" >short
	refuses 1 'damaged at byte 12' pfx-fmt short
}

@test "input past a limit is refused at once" {
	stream "struct.pack('<3I', 1, 3, 1 << 31)" >long
	refuses 1 limit capped pfx-fmt long
	stream "struct.pack('<I', 1) + struct.pack('<2I', 3, 0) * 5000000" | zstd >many
	refuses 1 limit capped pfx-fmt many
	stream "struct.pack('<I', 1) + (struct.pack('<2I', 3, 1 << 20) + b'x' * (1 << 20)) * 300" | zstd >large
	refuses 1 limit capped pfx-fmt large
	stream "struct.pack('<I', 2)" >newer
	refuses 1 'version 2' capped pfx-fmt newer
	stream "struct.pack('<I', 1)" | zstd --long=31 >window
	refuses 1 'too much memory' capped pfx-fmt window
}

# bats test_tags=check,promise:paths
@test "a path in a recording that is a FIFO, a device or a directory is never read" {
	mkfifo fifo
	background sh -c 'echo unopened >fifo' # which waits for the first reader
	for path in "$PWD/fifo" /dev/zero "$PWD"; do
		tool forge --path "$path" >raw
		equal "$(capped pfx-symbolize -q --inline raw | columns sym | sort -u)" '[unknown]'
	done
	equal "$(timeout 20 cat fifo)" unopened
}

# bats test_tags=check
@test "damage to a binary costs only the names that depend on it" {
	program chain -no-pie
	tool forge --path "$PWD/chain" --ip $(($(address_of chain leaf) + 8)) >raw
	has "$(pfx-symbolize -q --srcline raw | columns sym,srcline)" $'leaf\tchain.c:'
	cp chain whole
	for section in .debug_{info,abbrev,line,str,rnglists,aranges} .eh_frame .dynsym; do
		objcopy --dump-section "$section=old" whole
		tr '\0-\377' '\377\0-\376' <old >new
		objcopy --update-section "$section=new" whole chain
		has "$(capped pfx-symbolize -q --inline --srcline raw | columns sym)" leaf
	done
	for size in 64 1000 5000; do
		head -c $size whole >chain
		equal "$(capped pfx-symbolize -q --inline raw | columns sym | wc -l)" 6
	done
	objcopy --only-keep-debug whole chain
	strip chain # neither code, symbols nor DWARF
	equal "$(capped pfx-symbolize -q --inline raw | columns sym | wc -l)" 6
}

@test "a malformed tracepoint format costs only its fields" {
	needs_tracefs
	pfx-record -q -e sched:sched_process_exec,sched:sched_process_exit true |
		LC_ALL=C sed 's/\xffpfx\x09/\xffpfx\x7f/g' >whole # Checksums become an unknown kind.
	for change in 's/"filename=%s/"filename=%*/' 's/field:__data_loc/fiend:__data_loc/' \
		's/offset:8;\tsize:4;/offset:9;\tsize:9;/' 's/__get_str(filename)/__get_str((((((((((/'; do
		LC_ALL=C sed "$change" whole >raw
		run ! cmp -s whole raw
		for format in text jsonl; do
			run -0 pfx-fmt -q --format $format raw
			equal "${#lines[@]}" 2
			has "${lines[1]}" prio
		done
	done
}

@test "a JIT map is trusted neither in a truncated line nor from another user" {
	needs_root
	background sleep 60
	tool forge --pipe --host "$(hostname)" --path //anon --pid $! >raw
	echo '401100 10 compiled' >"/tmp/perf-$!.map"
	own=$(chains raw)
	printf '401100 10 compi' >"/tmp/perf-$!.map"
	refuses 0 'add a newline' pfx-symbolize raw
	echo led >>"/tmp/perf-$!.map"
	chown 12345 "/tmp/perf-$!.map"
	foreign=$(chains raw)
	rm "/tmp/perf-$!.map"
	has "$own" compiled
	lacks "$foreign" compiled
}

# bats test_tags=threads,promise:closed-output
@test "a full disk is an error, and a closed pipe is not" {
	tool forge --samples 5000 >raw
	for tool in "${READERS[@]}"; do
		refuses 1 'No space left' "$tool" -i raw -o /dev/full
		"$tool" -qi raw 2>err | head -c 1 >/dev/null
		equal "$(cat err)" ''
	done
	needs_recording
	refuses 1 'No space left' sh -c 'pfx-record sleep 100 >/dev/full'
}

@test "a file that shrinks while it is read is an error" {
	tool forge --samples 50000 >raw
	run bash -c 'pfx-fmt -q raw | { read -r && truncate -s 100000 raw && cat >/dev/null; }; exit "${PIPESTATUS[0]}"'
	equal "$status" 1
	has "$output" raw:
}

# bats test_tags=check,promise:private,promise:inputs
@test "an output is never an input, a stream's file is private, and a terminal gets no binary data" {
	tool forge >raw
	cp raw copy
	for tool in "${READERS[@]}"; do
		refuses 2 'it is an input' "$tool" -i raw -o ./raw
		cmp raw copy
	done
	pfx-decode -q raw -o stream
	equal "$(stat -c %a stream)" 600
	for command in 'pfx-decode raw' 'pfx-fmt --format pprof raw' 'pfx-record -o - true'; do
		run -2 script -qec "$command" /dev/null
		has "$output" terminal
	done
}

@test "a file that takes over a second shows its progress on a terminal" {
	tool forge --samples 60000 >raw
	has "$(script -qec 'pfx-fmt -F ip,iregs raw | { read -r; sleep 1.5; cat >/dev/null; }' /dev/null)" %
}

# bats test_tags=check,promise:damage
@test "a perf.data whose compression is damaged is an error" {
	tool forge --samples 100 | zstd --check >raw
	printf XXXX | dd of=raw bs=1 seek=$(($(stat -c %s raw) - 4)) conv=notrunc status=none
	refuses 1 checksum pfx-fmt raw
}

# bats test_tags=check
@test "a closed standard descriptor spoils no file" {
	tool forge >raw
	filter unruly
	pfx-filter unruly.so --dlarg text -o stream <raw >&- 2>&-
	equal "$(columns tid stream 2>/dev/null | wc -l)" 6
}

# bats test_tags=promise:inputs
@test "no file of a directory that perf wrote is overwritten" {
	needs_perf
	perf-6.12 record -qN --no-bpf-event --threads -o directory true
	refuses 2 'it is an input' pfx-decode directory -o directory/data
	refuses 2 'it is an input' pfx-decode directory -o directory/data.0
}

# bats test_tags=check
@test "an option of another tool says where it is" {
	refuses 2 'use it with pfx-filter' pfx-fmt --pid=1
	refuses 2 'use pfx-decode --dump' pfx-symbolize -D
}

@test "a refused option is named as it was typed" {
	refuses 2 "unknown option '-Z'" pfx-fmt -qZ
	refuses 2 "unknown option '-–sort'" pfx-fmt -q -–sort
	refuses 2 '--help: takes no value' pfx-fmt --help=all
}
