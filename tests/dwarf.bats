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

@test "a .dwp package is read, or with an older libdw named in a notice" {
	needs dwp && needs_recording
	program chain -gdwarf-4 -gsplit-dwarf
	dwp -e chain && rm ./*.dwo
	record ./chain
	if grep -qa dwarf_cu_dwp_section_info "$(ldd "$BUILD/bin/pfx-symbolize" | awk '/libdw/ { print $3 }')"; then
		chains raw | all_match 'leaf$' "$CHAIN"
	else
		refuses 0 'needs elfutils 0.191' pfx-symbolize raw
	fi
}
