# The values of fields: their signs, the sizes of their items, and their spelling in each format.
load helpers

# Writes ./stream as pfx 0.1 did, with one sample of a tracepoint. Its string is given in hexadecimal.
tracepoint_stream() {
	cat >format <<-'END'
		name: point
		ID: 1
		format:
		 field:unsigned short common_type; offset:0; size:2; signed:0;
		 field:int common_pid; offset:4; size:4; signed:1;

		 field:s8 tiny; offset:8; size:1; signed:1;
		 field:short small; offset:10; size:2; signed:1;
		 field:int code; offset:12; size:4; signed:1;
		 field:unsigned int mask; offset:16; size:4; signed:0;
		 field:uint16_t ports[2]; offset:20; size:4; signed:0;
		 field:uint8_t octets[4]; offset:24; size:4; signed:0;
		 field:__data_loc char[] name; offset:28; size:4; signed:0;

		print fmt: "name=%s", __get_str(name)
	END
	local numbers=0100000007000000ff00fefffafffffffaffffff5000bb017f000001
	printf '1 test:point app 1 main %s2000%02x00%s00\n' $numbers $((${#1} / 2 + 1)) "$1" |
		tool make_stream format >stream
}

@test "scripts get signed fields with their sign, from a file that is named before -s" {
	needs perl && tracepoint_stream 6869
	printf 'import sys\ndef test__point(*all): print(*all[8:12], all[14], *sys.argv[1:])\n' >show.py
	# shellcheck disable=SC2016,SC2028
	printf '%s\n' 'sub test::point { print "@_[8 .. 11, 14] @ARGV\n" }' >show.pl
	for script in show.py show.pl; do
		equal "$(pfx-fmt stream -s $script word </dev/null)" '-1 -2 -6 4294967290 hi word'
	done
}

@test "pfx.samples() reads a tracepoint's fields as pfx-fmt does, in old streams and new" {
	tracepoint_stream 6869
	pfx-decode stream >rewritten
	pfx-fmt --format jsonl -F trace stream >expected
	has "$(cat expected)" '"code":-6,"mask":4294967290,"ports":[80,443],"octets":[127,0,0,1]'
	for file in stream rewritten; do
		PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners "$PYTHON" -c 'import json, pfx, sys
for sample in pfx.samples(sys.stdin.buffer):
    print(json.dumps({"trace": sample.trace}, separators=",:"))' <$file | diff expected -
	done
}

@test "a table escapes a tracepoint's text once, as it does the field itself" {
	tracepoint_stream 6109625c1b
	equal "$(columns trace,trace.name stream)" 'name=a\tb\\\x1b	a\tb\\\x1b'
	equal "$(pfx-fmt --format csv --no-header -F trace,trace.name stream)" $'"name=a\tb\\\\x1b","a\tb\\\\x1b"'
}

@test "text is valid UTF-8, whatever the names hold" {
	# Two whole characters, then: truncated, overlong, a surrogate, past U+10FFFF, and a C1 control.
	tracepoint_stream c3a9f09f9982c3c0afeda080f4908080c29be282
	equal "$(pfx-fmt -F trace stream | tr -d ' ')" 'name=é🙂\xc3\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xc2\x9b\xe2\x82'
	printf '1 cycles caf\xc3 1 f\xff@/bin/\xe9\n' | tool make_stream >stream
	equal "$(pfx-fmt -F comm,ip,sym,dso stream | tr -s ' \t\n' ' ')" 'caf\xc3 10 f\xff (/bin/\xe9) '
}
