# Native code that is valid, but unusual in how it was built or where it runs.
load helpers

record() { pfx-record -q -e cpu-clock:u --call-graph dwarf "$@" >raw; }
notices() { { pfx-symbolize "$@" >/dev/null; } 2>&1; }

build_i386() {
	needs_recording && needs_x86
	gcc -m32 -O2 -nostdlib -static -fno-pie -o i386 "$TESTS/programs/i386.c" "$@"
	./i386 || skip "needs a kernel that runs 32-bit programs"
}

@test "32-bit stacks are unwound by both tools, also through the vDSO and a signal" {
	build_i386 -fomit-frame-pointer
	for keep in '' --keep-stacks; do
		record $keep ./i386
		chains raw >out
		all_match 'leaf$' '^_start;run;outer;middle;leaf$' <out
		all_match 'vsyscall$' '^_start;run;call_kernel;__kernel_vsyscall$' <out
		all_match 'handler$' '^_start;run;call_kernel;__kernel_vsyscall;__kernel_sigreturn;handler$' <out
	done
}

@test "the 32-bit vDSO travels in the stream" {
	build_i386 -fomit-frame-pointer
	needs_namespaces
	record --keep-stacks ./i386
	pfx-decode raw >samples
	# With another boot id, the reader cannot use its own kernel's.
	cat /proc/sys/kernel/random/uuid >boot_id
	for file in raw samples; do
		unshare -m sh -c "mount --bind boot_id /proc/sys/kernel/random/boot_id && pfx-symbolize -q $file" |
			columns dso,callchain | all_match '^.vdso' '\t_start;run;call_kernel;__kernel_vsyscall'
	done
}

@test "32-bit code without CFI is unwound by its frame pointer" {
	build_i386 -O0 -fno-asynchronous-unwind-tables
	record ./i386
	chains raw | all_match 'leaf$' '^_start;run;outer;middle;leaf$'
}

@test "-g finds the caller of a 32-bit function that has no frame" {
	build_i386 -fno-omit-frame-pointer -momit-leaf-frame-pointer
	pfx-record -q -e cpu-clock:u -g ./i386 >raw
	chains raw | all_match 'leaf$' 'run;outer;middle;leaf$'
}

@test "a 32-bit thread that was asleep before the recording has its stack" {
	needs_root && build_i386 -fomit-frame-pointer
	background ./i386 wait
	eventually grep -q '^29 ' /proc/$!/syscall
	pfx-record -q --off-cpu --call-graph dwarf -p $! sleep 0.2 >raw
	has "$(chains raw)" '_start;run;call_kernel;__kernel_vsyscall'
}

@test "32-bit PLT stubs have their names" {
	needs_x86
	echo 'void one(void), two(void); void both(void) { one(); two(); one(); }' >calls.c
	for binding in lazy now; do
		gcc -m32 -O2 -fPIC -shared -nostdlib -Wl,-z,$binding -o calls.so calls.c
		address=$(objdump -d calls.so | awk '/<two@plt>:/ { print "0x" $1 }')
		tool forge --path "$PWD/calls.so" --ip $((0x400000 + address)) --samples 2 >raw
		equal "$(pfx-symbolize -q --symfs / raw | columns sym | sort -u)" two@plt
	done
}

@test "a stack that ends at a signal stack or a coroutine says so" {
	needs_recording && needs_x86 && program stacks -fcf-protection=none
	for keep in '' --keep-stacks; do
		for kind in 'signal:a signal stack' "context:a coroutine's" "own:a coroutine's"; do
			record $keep ./stacks "${kind%:*}"
			# The reason of most stacks: a few samples are of the program's start.
			has "$(notices raw | sed -n '/are truncated/,$p' | sort -rn | sed -n 1p)" "${kind#*:}"
		done
	done
	record ./stacks plain
	chains raw | all_match 'spin$' '^_start;.*;main;.*;spin$'
}

@test "a symbol of size 0 names the code up to the next symbol or function" {
	needs_recording && needs_x86
	gcc -nostdlib -static -Wl,--eh-frame-hdr -xassembler -o bare - <<-'END'
		.globl _start, unsized, hidden; .type unsized, @function; .hidden unsized, hidden
		_start: call unsized; call label; call hidden; call .Lnameless; call elsewhere
		mov $60, %eax; xor %edi, %edi; syscall
		.macro spin; mov $60000000, %ecx; 1: dec %ecx; jnz 1b; ret; .endm
		unsized: spin
		label: spin
		hidden: spin
		.Lnameless: .cfi_startproc; spin; .cfi_endproc
		.section stubs, "ax"
		elsewhere: spin
	END
	pfx-record -q -e cpu-clock:u ./bare | pfx-symbolize -q | columns sym | sort -u >names
	equal "$(grep -v _start names | xargs)" '[unknown] elsewhere hidden label unsized'
}

@test "a compressed symbol table is read" {
	needs eu-elfcompress && needs_recording && program chain -g0
	eu-elfcompress -q -f -p -t zlib -n .symtab -n .strtab chain
	equal "$(readelf -SW chain | grep -cE '\.(sym|str)tab .* C ')" 2
	record ./chain
	chains raw | all_match 'leaf$' 'main;outer;middle;leaf$'
}

# Records ./copy_code until 200 samples have been named, and leaves their symbols in ./out.
record_copy() {
	has_enough() { (($(wc -l <out) >= 200)); }
	: >out
	{ eventually has_enough; } | pfx-record -q -e cpu-clock:u --call-graph dwarf ./copy_code "$@" |
		pfx-symbolize -q | columns sym,dso,callchain >out
}

# bats test_tags=promise:names
@test "code that was copied to its own address keeps its names, and other code there gets none" {
	needs_recording
	for linking in -pie -no-pie -Wl,-z,noseparate-code; do
		program copy_code $linking
		record_copy
		all_match original 'copy_code\t_start;.*;main;original$' <out
		equal "$(grep -c '\.map' out)" 0
	done
	record_copy memfd
	all_match original 'copy_code\t_start;.*;main;original$' <out
	for how in other writable; do
		record_copy $how
		all_match '\\.map' '^.unknown' <out
		lacks "$(cat out)" original
	done
}

# bats test_tags=promise:names
@test "a copy does not lend its names to the code that was there just before" {
	needs_recording && program copy_code
	record_copy other-first
	all_match original ';main;original$' <out
}

@test "code that was copied before the recording keeps its names" {
	needs_recording && program copy_code
	mkfifo input && exec 5<>input
	background sh -c 'exec ./copy_code <input >ready'
	eventually test -s ready
	pfx-record -q -e cpu-clock:u -p $! sleep 0.3 | pfx-symbolize -q | columns sym,dso |
		all_match 'original|\\.map' '^original\t.*copy_code$'
}

@test "an .eh_frame_hdr that is not sorted is no obstacle" {
	needs_recording && program chain -g0 -fomit-frame-pointer
	read -r size offset < <(objdump -h chain | awk '$2 == ".eh_frame_hdr" { print $3, $6 }')
	"$PYTHON" - $((0x$offset + 12)) $((0x$size - 12)) <<-'END'
		import sys
		start, size = map(int, sys.argv[1:])
		with open("chain", "r+b") as file:
		    file.seek(start)
		    rows = [file.read(8) for _ in range(size // 8)]
		    file.seek(start)
		    file.writelines(reversed(rows))
	END
	for keep in '' --keep-stacks; do
		record $keep ./chain
		chains raw | all_match 'leaf$' '^_start;.*main;outer;middle;leaf$'
	done
}
