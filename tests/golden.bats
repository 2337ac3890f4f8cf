# pfx prints what perf script prints, byte for byte, for recordings that are checked in with perf's
# text. tests/golden/make made both.
load helpers
load golden/transcript

# prints_golden PRINTER NAME...
prints_golden() {
	local name
	for name in "${@:2}"; do
		transcript "$1" "$name" >out
		diff -u "$GOLDEN/$name.txt" out
		(($(grep -vc '^\$' out) > 5))
	done
}

# bats test_tags=check
@test "samples, source lines and tasks print as in perf" { prints_golden by_pfx plain; }

# bats test_tags=check
@test "call chains and the header print as in perf" { prints_golden by_pfx chains; }

# bats test_tags=check
@test "stack dumps unwind as in perf" { prints_golden by_pfx dumps; }

# bats test_tags=check
@test "a compressed recording of a group's counters prints as in perf" { prints_golden by_pfx group; }

# bats test_tags=check
@test "the addresses of page faults print as in perf" { prints_golden by_pfx faults; }

# bats test_tags=check
@test "tracepoints print as in perf" { prints_golden by_pfx tracepoints; }

# bats test_tags=check,threads
@test "the fields of hardware events, and the kernel's names, print as in perf" { prints_golden by_pfx forged; }

@test "the golden text is what perf prints" {
	needs_perf && needs_namespaces
	for text in "$GOLDEN"/*.txt; do prints_golden by_perf "$(basename "$text" .txt)"; done
}
