# pfx-symbolize: a name comes from the very contents that ran, or there is none.
load helpers

# two_builds [FLAG...]: ./a and ./b differ only in their function's name, which each gives its thread.
two_builds() {
	local name
	for name in a b; do
		gcc -O1 -xc -o $name - "$@" <<-END
			#include <sys/prctl.h>
			__attribute__((noinline)) void in_$name(void) { for (volatile int i = 0; i < 15000000; i++); }
			int main(void) { prctl(PR_SET_NAME, "in_$name"); in_$name(); }
		END
	done
	cp a app
	sleep 0.02 # File times advance only with the clock's tick.
}

# Each thread's name with the names of its samples in either function, as in "in_a:in_a".
names() {
	pfx-symbolize -q "$@" | columns comm,sym | awk '$1 ~ /^in_/ && $2 ~ /^in_/ { print $1 ":" $2 }' | sort -u | xargs
}

by_pfx() { pfx-record -qN -e cpu-clock:u "$@"; }
by_perf() { perf record -qN --no-bpf-event -e cpu-clock:u "$@"; }

# bats test_tags=promise:names
@test "a program that is overwritten between two runs keeps both names in a live pipe" {
	needs_recording
	for id in sha1 none; do
		for record in by_pfx 'by_perf -m 1 -F 10000 -o -'; do
			two_builds -Wl,--build-id=$id && : >out
			$record sh -c 'until grep -q "in_a.in_a" out; do ./app; done; sleep 0.02; cp -p b app; sleep 0.02; ./app' |
				pfx-symbolize -q | columns comm,sym >out
			equal "$(awk '$2 ~ /^in_/ && $1 ~ /^in_/ { print $1 ":" $2 }' out | sort -u | xargs)" 'in_a:in_a in_b:in_b'
		done
	done
}

# bats test_tags=promise:names
@test "in a file, the first of two builds at one inode gets no name from the second" {
	needs_recording
	for id in sha1 none; do
		for record in by_pfx by_perf 'by_perf -k mono'; do
			for copy in cp 'cp -p'; do
				echo "$id, $record, $copy"
				two_builds -Wl,--build-id=$id
				$record -o raw sh -c "./app; sleep 0.02; $copy b app; sleep 0.02; ./app"
				equal "$(names raw)" in_b:in_b
			done
		done
	done
}

# bats test_tags=promise:names
@test "a library that is overwritten in place gets no name from the other build" {
	needs_recording && program loader
	for id in sha1 none; do
		for name in first impostor; do
			gcc -O1 -shared -fPIC -DNAME=$name -Wl,--build-id=$id -o $name.so "$TESTS/programs/loader.c"
		done
		for record in by_pfx by_perf; do
			cp first.so used.so && sleep 0.02
			$record -o raw ./loader ./used.so
			has "$(pfx-symbolize -q raw | columns sym)" first
			cp -p impostor.so used.so
			lacks "$(pfx-symbolize -q raw | columns sym)" impostor
		done
	done
}

@test "chmod, ln and touch do not make a file another build" {
	needs_recording
	for case in 'sha1 by_pfx' 'none by_pfx' 'sha1 by_perf'; do
		two_builds "-Wl,--build-id=${case% *}"
		${case#* } -o raw ./app
		chmod 700 app && ln -f app link && touch app
		equal "$(names raw)" in_a:in_a
	done
}

# bats test_tags=promise:notices
@test "where only its times identify a file, a change to them gets a remedy that works" {
	needs_recording && two_builds -Wl,--build-id=none
	by_perf -o raw ./app
	chmod 700 app
	equal "$(names raw)" ''
	refuses 0 'if its contents did not, use --symfs /' pfx-symbolize raw
	equal "$(names raw --symfs /)" in_a:in_a
}

# The forged recording has samples at 0x120 in the kernel's image, and in its module.
kernel_names() {
	tool forge | pfx-symbolize -q --kallsyms <(printf %b "$@") | columns sym | grep -vF '[unknown]' | xargs
}

# bats test_tags=check,promise:names
@test "a copy of kallsyms that is truncated or has gaps gives no wrong name" {
	start='ffffffff81000000 T _text\nffffffff81000080 T before\n'
	core='ffffffff81000100 T in_core\nffffffff81000200 T after\n'
	far='ffffffff81100000 T far\n'
	module='ffffffffc0000080 t first\t[foo]\nffffffffc0000200 t last\t[foo]\n'
	equal "$(kernel_names "$start$core$far${module}ffffffffc0000100 t in_foo\t[foo]")" 'in_core in_foo'
	equal "$(kernel_names "$start" || true)" ''
	equal "$(kernel_names "$start$far" || true)" ''
	for padding in __pfx_in_core __cfi_in_core; do
		equal "$(kernel_names "${start}ffffffff810000f0 T $padding\nffffffff81000200 T after\n" || true)" ''
	done
	equal "$(kernel_names "$start$core$far${module}ffffffffc00001")" in_core
}

# bats test_tags=check,promise:names
@test "a function that is interrupted at its first byte keeps its name, unlike a call that ends one" {
	# kallsyms ENTRY: the symbols have no padding between them.
	kallsyms() {
		printf 'ffffffff81000%s T %s\n' 000 _text 100 handler 200 "$1" 300 before 400 interrupted \
			500 caller 600 after 700 last
	}
	callers() { chains raw --kallsyms "$1" | grep -o '[^;]*;[^;]*;[^;]*;handler$' | sort -u; }
	tool forge --samples 3000 --kernel-callers 0x210 0x400 0x600 >raw
	for entry in asm_sysvec_apic_timer_interrupt asm_exc_page_fault asm_common_interrupt el1h_64_irq; do
		kallsyms $entry >symbols
		equal "$(callers symbols)" "caller;interrupted;$entry;handler"
	done
	# Another host, which has no symbols, keeps the names.
	pfx-symbolize -q --kallsyms symbols raw >named
	chains named | diff <(chains raw --kallsyms symbols) -
	# The samples wait for symbols that come late.
	equal "$(callers <(sleep 0.3 && kallsyms el1h_64_sync))" 'caller;interrupted;el1h_64_sync;handler'
	for function in el1h_64_irq_handler common_interrupt; do
		equal "$(callers <(kallsyms $function))" "caller;before;$function;handler"
	done
	# The interrupted code is in no mapping.
	tool forge --kernel-callers 0x210 0x2000000 0x600 >raw
	equal "$(callers symbols)" 'caller;[unknown];el1h_64_irq;handler'
	# The recording has the names, and a second interrupt comes at the first byte of an entry.
	tool forge --kallsyms symbols --kernel-callers 0x210 0x200 0x400 0x600 >raw
	for stream in raw <(pfx-decode -q raw); do
		equal "$(chains "$stream" | grep -o '[^;]*\(;[^;]*\)\{3\};handler$' | sort -u)" \
			'caller;interrupted;el1h_64_irq;el1h_64_irq;handler'
	done
}
