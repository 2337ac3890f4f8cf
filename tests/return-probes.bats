# Return probes see every return and do the program no harm, or are refused before it starts.
load helpers

setup_returns() { needs_tracefs && "${1:-gcc}" -O2 -g -o returns "$TESTS/programs/returns.c" "${@:2}"; }
# results FUNCTION: what it returned, in the recording ./raw.
results() { pfx-filter -q -i raw -e "uretprobe:*:$1" | columns trace.retval | xargs; }
# record_returns BINARY FUNCTION...
record_returns() { pfx-record -q -o raw -e "$(printf "uretprobe:$1:%s\n" "${@:2}" | paste -sd,)" "$1"; }

check_returns() {
	record_returns ./returns tail cases split jumps yields deep
	equal "$(results tail)" '0 -101 2 -103 4 -105 6 -107 8 -109'
	equal "$(results cases)" '10 11 12 13 14 15 16 -1 -1 -1'
	equal "$(results split)" '0 1 2 -3 4 5 6 7 8 9'
	equal "$(results jumps)" '0 2 4 6 8'
	equal "$(results yields)" "0 $(printf -- '-1 %d\n' {1..9} | xargs)"
	equal "$(results deep)" "$(echo {0..999})"
}

@test "tail calls, jump tables, cold parts, longjmp, coroutines and deep recursion" {
	for flags in '' -O0 '-fno-pie -no-pie'; do
		# shellcheck disable=SC2086
		setup_returns gcc $flags
		check_returns
	done
	has "$(nm returns)" split.cold
}

@test "the same from clang" {
	needs clang && setup_returns clang -Os
	check_returns
}

@test "a stripped library's functions, with cold parts that have no symbol" {
	setup_returns gcc -s -rdynamic
	record_returns ./returns split cases
	equal "$(results split | wc -w) $(results cases | wc -w)" '10 10'
}

@test "a return comes after its entry, and after the function that it tail-calls" {
	setup_returns
	pfx-record -o raw -e uprobe:./returns:empty,uretprobe:./returns:empty,uretprobe:./returns:naps,uprobe:./returns:naps ./returns
	equal "$(columns event raw | sed 's/:.*:/:/' | xargs -n4 | uniq -c | xargs)" \
		'10 uprobe:empty uretprobe:empty uprobe:naps uretprobe:naps'
	pfx-filter -i raw -e '*naps' | columns time | xargs -n2 | awk '$2 - $1 < 0.002 { exit 1 }'
}

@test "entries and returns carry the stack pointer, which their text leaves out" {
	setup_returns
	pfx-record -o raw -e uprobe:./returns:deep,uretprobe:./returns:deep ./returns
	columns trace.__call_sp raw >out
	equal "$(head -1000 out | sort -u | wc -l)" 1000
	equal "$(head -1000 out)" "$(tail -1000 out | tac)"
	pfx-fmt -q raw | all_match . '[)] (arg1|retval)=[0-9]+$'
}

@test "C++ exceptions pass through, and are caught" {
	needs_tracefs && g++ -O2 -g -o throws "$TESTS/programs/returns.cc"
	record_returns ./throws parse catches
	equal "$(results parse)" '0 1 2 4'
	equal "$(results catches)" '10 11 12 -1 14'
	refuses 2 'it ends with a tail call to parse' pfx-record -e uretprobe:./throws:forwards ./throws
}

@test "a glob can take all the functions of a program" {
	needs_tracefs && gcc -O2 -g -o typed "$TESTS/programs/typed.c"
	record_returns ./typed '*'
	equal "$(results main) $(results many)" '0 27'
}

@test "a glob leaves out and names the functions that would be refused, unless the user vouches for them" {
	setup_returns
	pfx-record -o raw -e 'uretprobe:./returns:[im][na]*' ./returns 2>err
	has "$(<err)" 'indirect: it ends with a tail call through a pointer'
	equal "$(results main)" 0
	lacks "$(pfx-decode --evlist raw)" indirect
	pfx-record -o raw -e 'uretprobe:./returns:[im][na]*/trampoline/' ./returns 2>err
	lacks "$(<err)" 'left out'
	equal "$(results indirect)" "$(echo {0..-9})"
	refuses 2 'tail call through a pointer' pfx-record -e 'uretprobe:./returns:indirec?' true
}

@test "malloc, free and read" {
	needs_tracefs
	gcc -fno-builtin -o calls -xc - <<<'#include <stdlib.h>
		#include <unistd.h>
		int main(void) { char *text = malloc(9); read(0, text, 9); free(text); }'
	pfx-record -o raw -e uretprobe:libc:malloc,uretprobe:libc:read,uretprobe:libc:free ./calls <<<abc
	equal "$(columns event raw | sed 's/.*://' | xargs)" 'malloc read free'
	equal "$(results read)" 4
}

@test "the C library's functions that end with tail calls" {
	needs_tracefs
	gcc -o opens -xc - <<<'#include <stdio.h>
		int main(void) { return !fopen("opens", "r") || fopen("absent", "r"); }'
	pfx-record -o raw -e uretprobe:libc:fopen/retval=u64/,uretprobe:libc:realloc,uretprobe:libc:pthread_mutex_lock ./opens
	results 'fopen' | grep -E '^[1-9][0-9]+ 0$'
}

@test "a BPF program's uretprobe is as safe" {
	needs_tracefs && needs clang && g++ -O2 -o throws "$TESTS/programs/returns.cc"
	echo '__attribute__((section("uretprobe/./throws:parse"))) int run(void *context) { return 1; }' >keep.c
	pfx-record -o raw -e keep.c ./throws
	equal "$(results parse)" '0 1 2 4'
}

@test "Go: stacks that move, recovered panics and the register ABI" {
	needs_tracefs && needs go
	go build -o grows "$TESTS/programs/returns.go"
	pfx-record -o raw -e 'uprobe:./grows:main.deep,uprobe:./grows:main.mixed,uretprobe:./grows:main.[dmr]*[pds]' ./grows
	equal "$(pfx-filter -i raw -e 'uprobe*deep' | columns trace.arg1 | xargs)" "$(echo {50..0})"
	equal "$(results main.deep)" "$(for n in {0..50}; do echo $((n * (n + 1) / 2)); done | xargs)"
	equal "$(results main.recovers)" '2 -1'
	equal "$(results main.mixed)" -42
	equal "$(pfx-filter -i raw -e 'uprobe*mixed' | columns trace.arg1,trace.arg3,trace.arg4 | xargs)" '-2 3 7'
	pfx-filter -i raw -e '*deep' | columns trace.__call_g,trace.__call_top,trace.__call_sp |
		while read -r g top sp; do echo "$g $((top - sp))"; done >depths
	equal "$(head -51 depths)" "$(tail -51 depths | tac)"
}

@test "what cannot be made safe is refused before the program starts, unless the user vouches for it" {
	setup_returns
	refuses 2 'tail call through a pointer' pfx-record -e uretprobe:./returns:indirect touch started
	[ ! -e started ]
	pfx-record -o raw -e uretprobe:./returns:indirect/trampoline/ ./returns
	equal "$(results indirect)" "$(echo {0..-9})"
	refuses 2 'never returns' pfx-record -e uretprobe:./returns:run_coroutine true
}

@test "data among the instructions is left alone" {
	needs_tracefs && needs_x86
	cat >data.s <<-'END'
		.globl main
		.type peek, @function
		peek: jmp 2f
		1: .byte 0xc3, 0xc3
		2: movzwl 1b(%rip), %eax
		mov $0xc3c3c3c3, %ecx
		ret
		.size peek, . - peek
		.type table, @function
		table: lea 1f(%rip), %rax
		movzbl (%rax), %ecx
		add %rcx, %rax
		jmp *%rax
		1: .byte 2, 0xc3
		call *%rdi
		ret
		.size table, . - table
		main: call peek
		sub $0xc3c3, %eax
		setnz %al
		ret
		.section .note.GNU-stack
	END
	gcc -o data data.s
	record_returns ./data peek
	refuses 2 'middle of an instruction' pfx-record -e uprobe:./data:peek+1 true
	equal "$(results peek)" $((0xc3c3))
	refuses 2 'data among its code' pfx-record -e uretprobe:./data:table true
}

# bats test_tags=check
@test "the x86 decoder agrees with objdump" {
	needs_x86
	objdump -dw -j .text "$(gcc -print-file-name=libm.so.6)" | "$BUILD/tests/instructions" x86-64
}

@test "the decoders agree with objdump on the C library, and on 32-bit code" {
	needs_x86 && needs aarch64-linux-gnu-gcc && needs go
	objdump -dw -j .text "$(gcc -print-file-name=libc.so.6)" | "$BUILD/tests/instructions" x86-64
	aarch64-linux-gnu-objdump -dw -j .text "$(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)" |
		"$BUILD/tests/instructions" arm64
	GOARCH=386 go build -o small "$TESTS/programs/returns.go"
	objdump -dw -j .text small | "$BUILD/tests/instructions" i386
}
