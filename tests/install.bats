# Installing, and the manual.
load helpers

in_source() { make -sC "$TESTS/.." BUILD="$(realpath --relative-to="$TESTS/.." "$BUILD")" "$@"; }

runs_from() { # PREFIX
	needs_recording && program chain -O0
	PATH=$1/bin:/usr/bin:/bin bash -o pipefail -c \
		'pfx-record -g ./chain | pfx-filter chain-contains.so --dlarg outer | pfx-symbolize | pfx-fmt' |
		grep -c ' leaf+0x'
	PATH=/nonexistent "$1/lib/pfx/bin/perf" report -i "$TESTS/demo/demo.pfx" | grep -c find_slot
}

@test "make install gives tools that run, and make uninstall takes all of it back" {
	in_source install DESTDIR="$PWD/a root" PREFIX=/opt/pfx
	prefix="$PWD/a root/opt/pfx"
	ls "$prefix"/share/man/man{1/pfx-fmt.1,5/pfx-stream.5,7/pfx.7} "$prefix/share/pfx/python/pfx.py"
	gcc -shared -fPIC -I "$prefix/include/pfx" -o filter.so "$prefix/share/pfx/dlfilters/slow-syscalls.c"
	runs_from "$prefix"
	in_source uninstall DESTDIR="$PWD/a root" PREFIX=/opt/pfx
	equal "$(find 'a root' -type f)" ''
}

@test "make deb gives a package that runs" {
	needs dpkg-shlibdeps && needs_plain_build
	in_source deb
	has "$(dpkg-deb -f "$BUILD"/pfx_*.deb Depends)" libdw1
	dpkg-deb -x "$BUILD"/pfx_*.deb root
	runs_from "$PWD/root/usr"
}

@test "make static gives tools that need no libraries" {
	needs_namespaces && needs_plain_build && program chain -static
	# Debian 13's refers to functions that no library has.
	echo 'int main() { }' | gcc -xc - -static -Wl,-u,elf_begin -lelf -lz -lzstd || skip "needs a libelf.a that links"
	in_source -j"$(nproc)" static
	mkdir -p root/{proc,sys} && cp "$BUILD"/static/bin/* chain root/
	bare() { unshare -m sh -c 'mount --bind /proc root/proc && mount --rbind /sys root/sys && exec chroot root "$@"' sh "$@"; }
	bare /pfx-record -e cpu-clock:u --call-graph dwarf /chain | bare /pfx-symbolize | columns callchain |
		all_match 'leaf$' 'main;outer;middle;inlined_step;leaf'
}

# bats test_tags=check
@test "each tool's --help and its page name the same options" {
	for tool in pfx-{record,decode,filter,symbolize,fmt}; do
		sed -n '/^\.Sh OPTIONS/,/^\.Sh [^O]/s/^\.It \(Fl .*\)/\1/p' "$TESTS/../man/$tool.1" |
			grep -oE 'Fl [-a-zA-Z]+' | sed 's/Fl /-/' | sort >page
		$tool --help | grep -oE '^ {2,6}(-[a-zA-Z]\b,? ?)?(--[-a-z]+)?' | grep -oE -- '-[-a-zA-Z]+' | sort | diff page -
	done
}

@test "completion knows options, formats and events" {
	completes() {
		bash -c '. "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _pfx; echo "${COMPREPLY[*]}"' "$TESTS/../cmd/completion.bash" "$1"
	}
	equal "$(completes 'pfx-symbolize --src')" --srcline
	equal "$(completes 'pfx-fmt --format fl')" flamegraph
	equal "$(completes 'pfx-record -e cycles,cpu-cl')" cycles,cpu-clock
	needs_tracefs
	equal "$(completes 'pfx-record -e raw_syscalls:sys_ex')" sys_exit
}

@test "the examples of pfx-events(7) and pfx-dlfilter(7) run" {
	needs_tracefs && needs clang && needs_x86 && program probed
	cp probed app
	for page in pfx-events pfx-dlfilter; do
		tool examples "$TESTS/../man/$page.7" >script
		bash -exo pipefail script >out
		[ -s out ]
	done
}

# bats test_tags=promise:releases
@test "the other pages' examples for one machine run" {
	needs_tracefs && needs perf && workload
	printf '#!/bin/sh\nsleep 0.02; exec ./workload 0.1\n' >app
	chmod +x app
	echo 'print(sum(range(10**6)))' >app.py
	mkdir builds
	perf record -qN --no-bpf-event -g -k monotonic -e 'cpu-clock,raw_syscalls:sys_exit' ./app
	tee a.data b.data <perf.data | pfx-decode >from-prod.pfx
	for page in pfx.7 pfx-{record,decode,filter,symbolize,fmt}.1; do
		tool examples "$TESTS/../man/$page" |
			sed 's/--duration 30/--duration 0.1/; s|-p 123|./app|; s|python3|"$PYTHON"|' >script
		bash -exo pipefail script >out
		[ -s out ]
	done
}

@test "the demo prints a report, also where the kernel forbids recording" {
	program no_perf
	mkdir -p build
	ln -s "$BUILD/bin" build/
	run -0 ./no_perf "$TESTS/demo/run" build
	has "$output" 'stored recording'
	has "$output" '9.00%   34.33%       27  find_slot'
	needs_recording
	run -0 "$TESTS/demo/run" build
	lacks "$output" 'stored recording'
	has "$output" find_slot
}
