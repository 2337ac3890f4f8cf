# pfx-symbolize: the forms in which DWARF is stored.
load helpers

CHAIN='^_start;.*main;outer;middle;inlined_step;leaf$'

record() { pfx-record -q -e cpu-clock:u --call-graph dwarf "$@" >raw; }

# bats test_tags=threads
@test "compressed debug sections give the same frames and lines as plain ones" {
	needs_recording
	program chain -fno-asynchronous-unwind-tables -fomit-frame-pointer -ffunction-sections \
		-Wl,--gc-sections -DDEAD_CODE
	record ./chain
	chains raw | all_match 'leaf$' "$CHAIN"
	pfx-symbolize -q --srcline raw | pfx-fmt --format jsonl >expected
	has "$(cat expected)" chain.c
	mv chain plain
	for method in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections=$method plain chain
		run -1 cmp -s plain chain
		pfx-symbolize -q --srcline raw | pfx-fmt --format jsonl | cmp expected -
	done
}

# bats test_tags=threads
@test "a damaged compressed section gets a notice, and the symbols are still used" {
	needs_recording && program chain -gz
	record ./chain
	offset=$(objdump -h chain | awk '$2 == ".debug_info" { print $6 }')
	printf 'damaged!' | dd of=chain bs=1 seek=$((0x$offset + 100)) conv=notrunc status=none
	refuses 0 '.debug_info is damaged' pfx-symbolize raw
	chains raw | all_match 'leaf$' 'main;outer;middle;leaf$'
}

@test "a unit is found whether .debug_aranges lists it or not" {
	needs_recording
	for name in first last; do
		echo "int $name(int n) { return 2 * n; }" | cc -O2 -g -c -x c -o $name.o -
	done
	cc -O2 -g -c -o listed.o "$TESTS/programs/chain.c"
	for name in first listed; do
		objcopy -R .debug_aranges -R .rela.debug_aranges $name.o bare-$name.o
	done
	for objects in 'bare-first.o listed.o' 'first.o bare-listed.o'; do
		# shellcheck disable=SC2086
		cc -o chain $objects last.o
		record ./chain
		chains raw | all_match 'leaf$' "$CHAIN"
	done
}

@test "a unit is found although its list in .debug_aranges lacks the address" {
	needs_recording
	program chain
	objcopy --dump-section .debug_aranges=aranges chain
	# The header of the only list stays, and so does the size.
	{ head -c 16 aranges && head -c $(($(wc -c <aranges) - 16)) /dev/zero; } >emptied
	objcopy --update-section .debug_aranges=emptied chain
	record ./chain
	chains raw | all_match 'leaf$' "$CHAIN"
}

# same_from_package PACKER COMPILER [FLAG...]: a package gives what the .dwo files gave.
same_from_package() {
	needs "$1" "$2" && needs_recording
	echo 'static inline int twice(int n) { return 2 * n; } int first(int n) { return twice(n); }' >first.c
	"${@:2}" -O2 -g -gsplit-dwarf -c first.c "$TESTS/programs/chain.c"
	"$2" -o chain first.o chain.o
	record ./chain
	pfx-symbolize -q --srcline raw | pfx-fmt --format jsonl >expected
	"$1" -o chain.dwp first.dwo chain.dwo && rm ./*.dwo
	chains raw | all_match 'leaf$' "$CHAIN"
	pfx-symbolize -q --srcline raw | pfx-fmt --format jsonl | cmp expected -
}

@test "a .dwp package of DWARF 4 is read, also if it is compressed" {
	same_from_package dwp gcc -gdwarf-4
	same_from_package dwp gcc -gdwarf-4 -ffunction-sections
	objcopy --compress-debug-sections=zlib chain.dwp
	has "$(readelf -SW chain.dwp | grep -F .debug_info.dwo)" C
	chains raw | all_match 'leaf$' "$CHAIN"
}

@test "a .dwp package of DWARF 5 is read" {
	same_from_package llvm-dwp clang -gdwarf-5
	same_from_package llvm-dwp clang -gdwarf-5 -ffunction-sections
}

@test "a .dwp package is found beside a stripped program, and one of another build is not used" {
	same_from_package dwp gcc -gdwarf-4
	mkdir debug && objcopy --only-keep-debug chain debug/any && strip chain
	chains raw --debug-dir debug | all_match 'leaf$' "$CHAIN"
	gcc -O1 -gdwarf-4 -gsplit-dwarf -DDEAD_CODE -c "$TESTS/programs/chain.c"
	dwp -o chain.dwp chain.dwo && rm chain.dwo
	refuses 0 'chain.dwo is missing or from another build' pfx-symbolize --debug-dir debug raw
	chains raw --debug-dir debug | all_match 'leaf$' 'main;outer;middle;leaf$'
}

# The forged sample is 0x20 bytes into in_foo, which is not in the module's first section.
@test "a kernel module has lines and inlined functions, unless the function's name is ambiguous" {
	mkdir -p lib/modules/9.9/kernel/fs
	tool forge >raw
	printf 'ffffffff81000000 T _text\nffffffff81000100 T in_core\nffffffff81000200 T next\n' >kallsyms
	printf 'ffffffffc0000100 t in_foo\t[foo]\nffffffffc0000200 t last\t[foo]\n' >>kallsyms
	echo 'void first(void) { __asm__(".skip 4096"); }' >first.c
	cat >foo.c <<-'END'
		static inline void inner(void) { __asm__(".skip 64"); }
		__attribute__((used, section(".text.other"))) static void in_foo(void) { inner(); __asm__("nop"); }
	END
	places() {
		gcc -O2 -r -nostdlib -o lib/modules/9.9/kernel/fs/foo.ko first.c "$@"
		pfx-symbolize -q --symfs . --kallsyms kallsyms --srcline --inline raw >stream
		columns sym,srcline,callchain stream | grep in_foo
	}
	for flag in -gdwarf-4 -gdwarf-5 -gz; do
		places -g $flag foo.c | grep -P 'foo.c:1\t.*in_foo;inner$'
	done
	lacks "$(places -g foo.c foo.c)" foo.c
}
