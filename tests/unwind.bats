# pfx-symbolize: callers that cannot be right, and arm64's own registers.
load helpers

record() { pfx-record -q -e cpu-clock:u --call-graph dwarf "$@" >raw; }
folded() { pfx-symbolize -q "$@" | pfx-fmt -q --format folded; }

# bats test_tags=promise:names
@test "a caller that cannot be right ends the stack" {
	needs_recording && needs_x86 && program switch_stack
	for lie in stale inside data; do
		record ./switch_stack $lie
		has "$(folded raw | grep ';spin ')" 'switch_stack;[truncated];call_'
		lacks "$(folded raw)" innocent
	done
}

@test "a constant that looks like a load of the stack pointer does not end the stack" {
	needs_recording && needs_x86 && program switch_stack
	record ./switch_stack operand
	chains raw | all_match 'spin$' '^_start;.*;main;call_after_operand;spin$'
}

# bats test_tags=promise:names
@test "Go gets no invented callers on its system stack, and keeps its goroutines' roots" {
	needs go && needs_recording
	CGO_ENABLED=0 go build -o app "$TESTS/programs/vdso.go"
	record --keep-stacks ./app
	pfx-symbolize -q raw | columns dso,callchain >out
	all_match '^.vdso' '\truntime.(nanotime1|walltime|now)[^;]*;[^;]*$|\ttime.now[^;]*;[^;]*$' <out
	all_match 'main.poll' '\truntime.goexit[^;]*;(main.main.[a-z]*1;)?main.poll' <out
	equal "$(folded raw | grep 'nanotime1.*clock_gettime' | grep -vF '[truncated]')" ''
}

@test "on arm64, a stack goes through a frame that holds SVE vectors" {
	needs aarch64-linux-gnu-gcc qemu-aarch64
	aarch64-linux-gnu-gcc -O2 -march=armv8-a+sve -fomit-frame-pointer -static -o arm "$TESTS/programs/self_dump.c"
	has "$(readelf --debug-dump=frames arm)" 'DW_OP_bregx: 46'
	for bytes in 16 64; do
		PADDING=$(printf %3000s '') qemu-aarch64 -cpu max,sve-default-vector-length=$bytes "$PWD/arm" >raw
		chains raw | grep -E '^_start;.*;main;outer;middle;leaf;.*raise;'
	done
}

# link_register_sample PC LR CALLER...: what perf record -g writes on arm64, for labels in ./arm.
link_register_sample() {
	local label
	for label; do address_of arm "$label"; done | "$PYTHON" -c '
import os, struct, sys
pc, lr, *callers = (int(line, 16) for line in sys.stdin)
def record(kind, body): return struct.pack("<IHH", kind, 2, 8 + len(body)) + body
attr = struct.pack("<IIQQQ48xQ", 1, 128, 0, 1, 1 | 2 | 32 | 4096, 1 << 30).ljust(128, b"\0")
path = os.path.abspath("arm").encode().ljust(512, b"\0")
words = [pc, 7 << 32 | 7, 2 + len(callers), 2**64 - 512, pc, *callers, 2, lr]
sys.stdout.buffer.write(b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr) +
    record(1, struct.pack("<IIQQQ", 7, 7, 0x400000, 0x10000, 0) + path) +
    record(9, struct.pack(f"<{len(words)}Q", *words)))'
}

@test "on arm64, perf's chains get the leaf's caller from the link register, where it is there" {
	needs aarch64-linux-gnu-gcc
	aarch64-linux-gnu-gcc -nostdlib -static -Wl,-e,top -xassembler -o arm - <<-'END'
		.macro function name
		.globl \name; .type \name, %function; .size \name, 20; \name: .cfi_startproc
		.endm
		.macro caller name, callee
		function \name; stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -8
		mov x29, sp; bl \callee; in_\name: nop; ret; .cfi_endproc
		.endm
		caller top, parent
		caller parent, leaf
		function leaf; nop; in_leaf: nop; nop; nop; ret; .cfi_endproc
	END
	link_register_sample in_leaf in_parent in_top >raw
	equal "$(chains raw)" 'top;parent;leaf'
	equal "$(pfx-symbolize -q raw | chains -)" 'top;parent;leaf'
	# Once a function has saved the register, that holds the return address of its last call.
	link_register_sample in_parent in_parent in_top >raw
	equal "$(chains raw)" 'top;parent'
}

@test "the CFI is read as libdw reads it, with the linker's index and without" {
	"$BUILD/tests/cfi" "$(gcc -print-file-name=libc.so.6)"
	program chain -static -Wl,--no-eh-frame-hdr
	"$BUILD/tests/cfi" chain
}
