# pfx-symbolize: unwinding, names, inline frames and source lines.
load helpers

CHAIN='_start;.*main;outer;middle;inlined_step;leaf'

record() { pfx-record -q -e cpu-clock:u --call-graph dwarf "$@" >raw; }

# builds_unwind COMMAND...: each builds chain.c, whose every sample in leaf has the whole chain.
builds_unwind() {
	needs_recording
	local command
	for command; do
		echo "$command"
		$command -o chain "$TESTS/programs/chain.c"
		record ./chain
		chains raw | all_match 'leaf$' "^$CHAIN\$"
	done
}

# Moves ./chain's names and DWARF to ./chain.debug.
split_debug() {
	objcopy --only-keep-debug chain chain.debug
	strip chain
}

@test "programs from gcc, linked in every way" {
	builds_unwind 'gcc -O2 -g'{,' -no-pie',' -static',' -static-pie',' -fuse-ld=gold',' -O0'} \
		'gcc -O2 -g -no-pie -Wl,-Ttext-segment=0x30000000' 'gcc -O2 -g -Wl,--no-eh-frame-hdr' \
		'gcc -O2 -g -fno-asynchronous-unwind-tables' 'gcc -O2 -g -DALIGNED_ZEROS' \
		'gcc -O2 -g -fno-asynchronous-unwind-tables -ffunction-sections -Wl,--gc-sections -DDEAD_CODE' \
		'gcc -O2 -g -ffunction-sections -Wl,--unique=.text.leaf,--section-start=.text.leaf=0x900000'
}

@test "programs from clang, lld and mold" {
	needs clang ld.lld mold
	builds_unwind 'clang -O2 -g'{,' -fuse-ld=lld',' -fuse-ld=mold',' -gdwarf-4',' -flto -fuse-ld=lld'} \
		'gcc -O2 -g -fuse-ld=lld -no-pie' 'clang -O2 -g -gsplit-dwarf'
}

@test "every kind of DWARF" {
	builds_unwind 'gcc -O2 -g'{dwarf-4,dwarf-5,' -flto',' -gz',' -gsplit-dwarf','dwarf-4 -gsplit-dwarf'} \
		'gcc -O2 -g -gdwarf64' 'gcc -O2 -g -ffunction-sections -Wl,--gc-sections'
	program chain
	objcopy -R .debug_aranges chain
	record ./chain
	chains raw | all_match 'leaf$' "$CHAIN"
}

@test "programs from rustc, with either mangling" {
	needs rustc && needs_recording
	for mangling in '' -Csymbol-mangling-version=v0; do
		rustc -O -g $mangling -o chain "$TESTS/programs/chain.rs"
		record ./chain
		chains raw --no-inline | all_match 'chain::leaf' '^_start;.*chain::main;chain::outer;chain::middle;chain::leaf'
	done
}

@test "through signal handlers, the vDSO and every kind of PLT entry" {
	needs_recording && program chain -fomit-frame-pointer
	record ./chain signal
	chains raw | all_match 'leaf$' '^_start;.*main;outer;.*raise.*;handler;middle;inlined_step;leaf$'
	record ./chain vdso
	pfx-symbolize -q raw | columns dso,callchain >out
	all_match '^.vdso' '\t_start;.*main;' <out
	all_match '^.vdso.*leaf' "$CHAIN;.*clock_gettime" <out
	for flags in -Wl,-z,lazy -Wl,-z,now '-fcf-protection -Wl,-z,ibtplt' -static; do
		# shellcheck disable=SC2086
		program chain -fno-builtin -no-pie $flags
		# A timer hardly ever interrupts a PLT entry, so a breakpoint samples the one that leaf calls first.
		entry=$(objdump --disassemble=leaf --no-show-raw-insn chain | awk '$2 == "call" && !calls++ { print $3 }')
		pfx-record -q -e "mem:0x$entry:x" -c 1000 --call-graph dwarf ./chain plt >raw
		chains raw | all_match . "$CHAIN;strlen@plt"
	done
}

@test "by frame pointer through code without tables, and --inline on such stacks" {
	needs_recording && program chain -g0 -fno-asynchronous-unwind-tables -mno-red-zone
	record ./chain
	(($(chains raw | grep -c '^_start;.*main;outer;middle;leaf$') * 10 > $(chains raw | grep -c 'leaf$') * 9))
	program chain -O0
	pfx-record -q -e cpu-clock:u -g ./chain >raw
	chains raw --inline | all_match 'middle.*leaf$' 'main;outer;middle;inlined_step;leaf'
}

# bats test_tags=promise:notices
@test "a truncated stack is marked, and the notice says what would help" {
	needs_recording && program chain
	record --call-graph dwarf,8192 ./chain deep
	refuses 0 '--call-graph dwarf,' pfx-symbolize -o stream raw
	equal "$(pfx-fmt --format folded stream | grep -o '.*leaf')" 'chain;[truncated];middle;inlined_step;leaf'
	record --call-graph dwarf,65528 ./chain deep
	chains raw | all_match 'leaf$' "$CHAIN"
	equal "$(chains raw --no-inline --max-stack 2 | grep leaf | sort -u)" 'middle;leaf'
}

# bats test_tags=threads
@test "a library that replaces another at the same address has its own names" {
	needs_recording && program loader
	for name in first second; do gcc -O1 -shared -fPIC -DNAME=$name -o $name.so "$TESTS/programs/loader.c"; done
	record ./loader ./first.so ./second.so ./first.so
	equal "$(pfx-symbolize raw | columns sym | grep -xE 'first|second' | uniq | xargs)" 'first second first'
}

@test "debug files are found by debuglink, build id and perf's cache, and are verified" {
	needs_recording && program chain
	split_debug
	objcopy --add-gnu-debuglink=chain.debug chain
	record ./chain
	chains raw | all_match 'leaf$' "$CHAIN"
	mkdir -p builds/deep
	mv chain.debug builds/deep/anything
	gcc -O1 -g -o chain.debug "$TESTS/programs/chain.c"
	lacks "$(chains raw)" outer
	refuses 0 stripped pfx-symbolize raw
	chains raw --debug-dir builds | all_match 'leaf$' "$CHAIN"
	needs perf
	program chain
	perf buildid-cache -a chain
	record ./chain
	rm chain
	chains raw | all_match 'leaf$' "$CHAIN"
}

@test "MiniDebugInfo gives names" {
	needs_recording && program chain
	split_debug
	strip -g chain.debug
	xz chain.debug
	objcopy --add-section .gnu_debugdata=chain.debug.xz chain
	record ./chain
	chains raw | all_match 'leaf$' 'main;outer;middle;leaf'
}

# bats test_tags=promise:notices
@test "a rebuilt binary is never used, with or without a build id" {
	needs_recording
	for id in sha1 none; do
		program chain -Wl,--build-id=$id
		record ./chain
		has "$(chains raw)" leaf
		mkdir -p "old$PWD"
		cp -p chain "old$PWD"
		sleep 0.05
		program chain -Wl,--build-id=$id -Dleaf=impostor
		lacks "$(chains raw)" impostor
		refuses 0 "$PWD/chain" pfx-symbolize raw
		has "$(chains raw --symfs old)" leaf
	done
}

@test "deleted binaries and those in containers are named while they run" {
	needs_namespaces && program counts
	mkdir inside
	background unshare -mpf --kill-child sh -c \
		'mount -t tmpfs none inside && mv counts inside/ && exec inside/counts seconds 30'
	eventually pgrep -xP $! counts
	pid=$(pgrep -xP $! counts)
	has "$(pfx-record -p "$pid" --duration 0.2 | pfx-symbolize | columns sym)" spin
	rm "/proc/$pid/root$PWD/inside/counts"
	has "$(pfx-record -p "$pid" --duration 0.2 | pfx-symbolize | columns sym)" spin
}

# bats test_tags=threads,promise:names
@test "another machine's kernel is named only from --kallsyms or --vmlinux" {
	tool forge >raw
	equal "$(pfx-symbolize -q raw | columns sym | sort -u)" '[unknown]'
	printf 'ffffffff81000000 T _text\nffffffff81000100 T in_core\nffffffff81000200 T next\n' >kallsyms
	printf 'ffffffffc0000100 t in_foo\t[foo]\nffffffffc0000200 t last\t[foo]\n' >>kallsyms
	equal "$(pfx-symbolize -q --kallsyms kallsyms raw | columns sym,symoff | grep in_ | xargs)" 'in_core 0x20 in_foo 0x20'
	printf 'ffffffff81000000 T _text\nffffffff81000100 T in_co' >short
	equal "$(pfx-symbolize -q --kallsyms short raw | columns sym | sort -u)" '[unknown]'
	refuses 0 'truncated' pfx-symbolize --kallsyms short raw
	printf '.globl _text; _text: .skip 256; .type in_image,@function; in_image: .skip 64; .size in_image,64' |
		gcc -xassembler - -nostdlib -static -Wl,-e,_text,-Ttext=0xffffffff80000000 -o vmlinux
	has "$(chains raw --vmlinux vmlinux)" in_image
}

@test "node's code is named from its map and from its jitdump" {
	needs node && needs_recording
	for option in --perf-basic-prof --perf-prof; do
		pfx-record -q -e cpu-clock:u -g node $option "$TESTS/programs/hot.js" >raw
		pid=$(columns pid raw | sed -n 1p)
		has "$(chains raw)" hotFunction
		rm -f "/tmp/perf-$pid.map" "jit-$pid.dump"
		has "$(chains raw)" hotFunction
	done
}

@test "Java's code is named from its map" {
	needs java && needs_recording
	pfx-record -q -e cpu-clock:u -g java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
		"$TESTS/programs/Hot.java" >raw
	has "$(chains raw)" Hot.hotFunction
	rm "/tmp/perf-$(columns pid raw | sed -n 1p).map"
}

@test "inline chains and lines agree with llvm-symbolizer" {
	needs llvm-symbolizer clang rustc && needs_recording && workload
	clang++ -O2 -g -pthread -o by-clang "$TESTS/bench/workload.cc"
	rustc -O -g -o by-rustc "$TESTS/programs/chain.rs"
	gcc -O3 -g -Dnoinline= -o by-gcc "$TESTS/demo/demo.c"
	for binary in workload by-clang by-rustc by-gcc; do
		record ./$binary 0.5
		pfx-symbolize -q --srcline --no-demangle raw | pfx-fmt --format jsonl --full-source-path |
			tool compare_lines "$PWD/$binary"
	done
}

@test "a second pass adds what the first lacked, and changes nothing else" {
	needs_recording && program chain
	mkdir builds
	cp chain builds/
	record --keep-stacks ./chain
	pfx-symbolize --srcline raw >once
	pfx-symbolize --srcline once | pfx-fmt --format jsonl | same_as <(pfx-fmt --format jsonl once)
	strip chain
	pfx-symbolize -q raw | pfx-symbolize --srcline --debug-dir builds | pfx-fmt --format jsonl |
		same_as <(pfx-fmt --format jsonl once)
	rm chain
	pfx-symbolize -q --keep-stacks raw | pfx-symbolize --srcline --debug-dir builds |
		pfx-fmt --format jsonl | same_as <(pfx-fmt --format jsonl once)
}

@test "stack dumps, which can hold secrets, are dropped" {
	needs_recording && program chain
	TOKEN=top-secret-token record --keep-stacks ./chain
	grep -qa top-secret-token raw
	pfx-symbolize raw >symbolized
	pfx-filter -i raw --comms other >filtered
	run -1 grep -a top-secret-token symbolized filtered
}

@test "hundreds of libraries and processes work with few descriptors" {
	needs_recording && program loader
	sed s/20000000/10000000/ "$TESTS/programs/loader.c" | gcc -O1 -c -fPIC -DNAME=hot -xc -o hot.o -
	for i in {1000..1299}; do ld -shared --build-id="0x$i$i" -o "$i.so" hot.o; done
	record -F 2000 sh -c 'for i in ./*.so; do ./loader $i; done'
	(ulimit -n 256 && pfx-symbolize raw) | columns sym,dso >out
	(($(grep ^hot out | sort -u | wc -l) > 256))
}

# bats test_tags=threads
@test "the kept copy of the kernel's symbols changes no result" {
	needs_namespaces && needs perf
	perf record -qN --no-bpf-event -g -e cpu-clock -o raw dd if=/dev/zero of=/dev/null count=50000 status=none
	XDG_CACHE_HOME='' chains raw >expected
	has "$(cat expected)" vfs_read
	[ ! -e .cache ]
	for _ in cold warm; do chains raw | cmp expected -; done
	equal "$(stat -c %a .cache/pfx/kallsyms)" 600
	rename_in_cache() { sed -i 's/\x00vfs_read\x00/\x00was_kept\x00/' .cache/pfx/kallsyms; }
	mend_checksum() {
		"$PYTHON" -c 'import sys, zlib
with open(sys.argv[1], "r+b") as file:
    checksum = zlib.crc32(file.read()[8:])
    file.seek(0)
    file.write(checksum.to_bytes(8, "little"))' .cache/pfx/kallsyms
	}
	rename_in_cache
	chains raw | cmp expected -
	rename_in_cache && mend_checksum
	has "$(chains raw)" was_kept
	lacks "$(unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms; pfx-symbolize -q raw' | columns callchain)" was_kept
	has "$(pfx-record -q -g dd if=/dev/zero of=/dev/null count=50000 status=none | chains -)" was_kept
	sed -i 's/\(layout 2, boot \)./\1x/' .cache/pfx/kallsyms && mend_checksum
	chains raw | cmp expected -
	truncate -s 100000 .cache/pfx/kallsyms
	chains raw | cmp expected -
}

@test "arm64 stacks, with and without frame pointers and signed return addresses" {
	needs aarch64-linux-gnu-gcc qemu-aarch64
	for flags in -O0 -fomit-frame-pointer -mbranch-protection=pac-ret; do
		aarch64-linux-gnu-gcc -O2 -g -static $flags -o arm "$TESTS/programs/self_dump.c"
		PADDING=$(printf %3000s '') qemu-aarch64 "$PWD/arm" >raw
		chains raw | grep -E '^_start;.*;main;outer;middle;leaf;.*raise;'
	done
}

@test "dwz's shared file is used in either form, even if it holds only strings" {
	needs dwz && needs_recording
	echo 'int main(void) { struct { short inlined_step; } unrelated = {}; return unrelated.inlined_step; }' >other.c
	for options in '' --dwarf-5; do
		for twin in "$TESTS/programs/chain.c" other.c; do
			program chain
			gcc -g -O2 -o twin "$twin"
			dwz $options -m "$PWD/common" chain twin
			record ./chain
			chains raw | all_match 'leaf$' "$CHAIN"
		done
	done
}

@test ".debug_frame is used without other DWARF" {
	needs_recording && program chain -fno-asynchronous-unwind-tables -fomit-frame-pointer
	objcopy -R .debug_info chain
	record ./chain
	chains raw | all_match 'leaf$' '^_start;.*main;outer;middle;leaf$'
}

@test "a debug file alone gives the right names, wherever the linker put the code in the file" {
	needs mold && needs_recording && mkdir builds
	for flags in '' -no-pie '-fuse-ld=mold -falign-functions=8192' '-no-pie -Wl,--section-start=.text=0x800000'; do
		# shellcheck disable=SC2086
		program chain $flags
		pfx-record -q -e cpu-clock:u -g ./chain >raw
		pfx-symbolize -q raw | columns sym,symoff >expected
		objcopy --only-keep-debug chain builds/debug
		rm chain
		pfx-symbolize -q --debug-dir builds raw | columns sym,symoff | grep -v -e plt -e unknown |
			same_as <(grep -v -e plt -e unknown expected)
	done
}

@test "a debug file's symbols go before the few that a program has kept" {
	needs_recording && program chain
	objcopy --only-keep-debug chain chain.debug
	strip -x chain
	objcopy --add-gnu-debuglink=chain.debug chain
	pfx-record -q -e cpu-clock:u -g ./chain | chains - | all_match 'leaf$' 'main;outer;middle;leaf'
}

@test "a file that is overwritten during a live run spoils no name" {
	needs_recording && program chain
	program counts
	cp chain app
	pfx-record -q -e cpu-clock:u sh -c \
		'./app; until grep -q ^leaf out; do sleep 0.05; done; cp counts app; sleep 0.1; ./chain vdso' |
		pfx-symbolize -q --srcline | columns sym,dso,srcline >out
	nm chain | awk '{ print $NF }' >own
	grep $'/chain\t' out | grep -v plt | cut -f1 | sort -u >named
	run -1 grep -vxFf own named
	all_match $'^leaf\t.*/chain\t' 'chain.c:' <out
}

@test "of functions that the linker folded, one gives both the name and the line" {
	needs ld.lld
	printf 'int in_a(int x) { return x * 7; }\nint in_b(int x) { return x * 7; }\nint main() { }\n' >folded.c
	gcc -O1 -g -no-pie -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o folded folded.c
	equal "$(address_of folded in_a)" "$(address_of folded in_b)"
	offset=$(objdump -dF folded | sed -n 's/.*<in_[ab]> (File Offset: \(0x[0-9a-f]*\)):/\1/p')
	tool forge --path "$PWD/folded" --ip $((0x400000 + offset)) | pfx-symbolize -q --srcline |
		columns sym,srcline | all_match ^in_ $'^in_a\tfolded.c:1$'
}

@test "generated code keeps its names across an exec on another CPU, and a rewritten map" {
	needs_recording && needs_x86 && needs_two_cpus && program restless
	pfx-record -q -e cpu-clock:u taskset -c 1 ./restless generate >raw
	rm "/tmp/perf-$(columns pid raw | sed -n 1p).map"
	equal "$(pfx-symbolize -q raw | columns sym,dso | grep '\.map$' | cut -f1 | uniq | xargs)" \
		'first_generated second_generated'
}

@test "on arm64, a stack goes on from code without tables into code with them" {
	needs aarch64-linux-gnu-gcc qemu-aarch64
	aarch64-linux-gnu-gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -static \
		-o arm "$TESTS/programs/self_dump.c"
	PADDING=$(printf %3000s '') qemu-aarch64 "$PWD/arm" >raw
	chains raw | grep -E '^_start;.*;main;outer;middle;leaf;.*raise;'
}

@test "the files that perf inject makes for generated code are used" {
	needs_perf && needs node
	perf-6.12 record -qN --no-bpf-event -k mono -e cpu-clock:u -o raw node --perf-prof "$TESTS/programs/hot.js"
	perf-6.12 inject --jit -i raw -o injected
	pfx-symbolize -q injected | columns sym,dso | grep -c 'hotFunction.*jitted-'
}

@test "stacks go through CPython's stubs, which keep no frame pointer" {
	needs_recording && needs_x86 && program restless -fomit-frame-pointer
	record ./restless stub
	rm "/tmp/perf-$(columns pid raw | sed -n 1p).map"
	chains raw | all_match ';spin$' '^_start;.*main;.*py::stub;spin$'
}

@test "call chains that get nowhere have a notice, and others have none" {
	needs_recording && needs_x86 && program restless
	pfx-record -q -g -e cpu-clock:u ./restless no-frames >raw
	rm "/tmp/perf-$(columns pid raw | sed -n 1p).map"
	refuses 0 'without frame pointers' pfx-symbolize raw
	program chain -O0
	pfx-record -q -g -e cpu-clock:u ./chain | pfx-symbolize 2>err >stream
	run -1 grep 'frame pointers' err
}
