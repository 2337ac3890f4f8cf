# Programs that sign their return addresses, as those of Debian 13 and Fedora do.
load ../guest

@test "signed return addresses are unwound, with either key" {
	has "$(guest 'cat /proc/cpuinfo')" ' paca '
	for protection in standard pac-ret+leaf+b-key; do
		guest_program chain -fomit-frame-pointer -mbranch-protection=$protection
		has "$(aarch64-linux-gnu-objdump -d chain)" paci
		guest 'pfx-record --call-graph dwarf -F 999 ./chain | pfx-symbolize' | columns callchain >out
		all_match 'leaf$' '^_start;.*;main;outer;middle;inlined_step;leaf$' <out
	done
}

@test "signed return addresses are named in a chain of frame pointers" {
	guest_program chain -mbranch-protection=pac-ret+leaf
	guest 'pfx-record -g ./chain | pfx-symbolize' | columns callchain >out
	all_match 'middle;leaf$' ';main;outer;middle;leaf$' <out
}

@test "the host unwinds and names the guest's stack dumps" {
	guest_program chain -fomit-frame-pointer -mbranch-protection=standard
	mkdir work && cp chain work
	guest 'pfx-record --call-graph dwarf -F 999 ./chain' >raw
	chains raw --symfs . | all_match 'leaf$' 'main;outer;middle;inlined_step;leaf$'
}
