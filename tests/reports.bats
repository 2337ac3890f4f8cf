# Reports, their tables, baselines, spans and annotated source.
load helpers

# A recursive function, a shared callee, two threads and two modules, in 1000 ns.
known_stream() {
	tool make_stream >stream <<-'END'
		1.0 cpu-clock app 400 main;parse;parse;copy@/lib/libc.so.6
		1.1 cpu-clock app 200 main;parse;parse
		2.2 cpu-clock app 100 main;print;copy@/lib/libc.so.6
		2.3 cpu-clock worker 250 main;print
		5.4 cpu-clock worker 50 main
	END
}

# The rows of a table, with commas between the cells and spaces between the rows.
rows() { pfx-fmt --format csv --no-header "$@" | xargs; }

# near VALUE EXPECTED TOLERANCE
near() {
	awk -v got="$1" -v wanted="$2" -v most="$3" 'BEGIN { exit got == "" || (got - wanted) ^ 2 > most ^ 2 }' ||
		equal "$1" "$2, within $3"
}

# in_terminal ROWS COLUMNS COMMAND: what the command writes to a terminal of that size.
in_terminal() { script -qec "stty rows $1 cols $2; $3" /dev/null | tr -d '\r'; }

# bats test_tags=check
@test "a report has self and total shares, and counts a recursive function once" {
	known_stream
	pfx-fmt --format report --title 'The app' stream | diff - <(cat <<-'END'
		# The app
		# cpu-clock: 1.00us in 5 samples
		#    self    total  samples  sym    dso
		   50.00%   50.00%        2  copy   libc.so.6
		   25.00%   35.00%        1  print  app
		   20.00%   60.00%        1  parse  app
		    5.00%  100.00%        1  main   app
	END
	)
	equal "$(pfx-fmt --format csv --sort sym,dso stream | xargs)" \
		'self,total,samples,sym,dso 500,500,2,copy,libc.so.6 250,350,1,print,app 200,600,1,parse,app 50,1000,1,main,app'
	equal "$(pfx-fmt --format jsonl --sort comm,pid,sym stream | sed -n 1p)" \
		'{"self":500,"total":500,"samples":2,"comm":"app","pid":1,"sym":"copy"}'
}

# bats test_tags=check
@test "--sort takes fields of frames and of samples, and keeps events apart" {
	known_stream
	equal "$(rows --sort dso stream)" '500,1000,3,app 500,500,2,libc.so.6'
	equal "$(rows --sort host,comm stream)" '700,700,3,here,app 300,300,2,here,worker'
	equal "$(rows --sort comm,dso stream)" '500,500,2,app,libc.so.6 300,300,2,worker,app 200,700,1,app,app'
	equal "$(rows --sort symbol --weight count stream | cut -d' ' -f1)" 2,2,2,copy
	printf '1 cycles app 9 a\n2 faults app 3 a\n3 cycles app 1 b\n' | tool make_stream >stream
	equal "$(rows --sort sym stream)" '9,9,1,a,cycles 1,1,1,b,cycles 3,3,1,a,faults'
	equal "$(pfx-fmt --sort sym --no-header stream | awk 'NF { print $1, $4 }' | xargs)" '90.00% a 10.00% b 100.00% a'
}

# bats test_tags=check
@test "--callers and --callees walk the graph" {
	known_stream
	equal "$(rows --sort sym --callers 'co*' stream)" '400,400,1,parse 100,100,1,print'
	equal "$(rows --sort sym --callers parse stream)" '200,600,2,parse 0,600,2,main'
	equal "$(rows --sort sym --callees main stream)" '0,600,2,parse 250,350,2,print'
	equal "$(rows --sort dso --callees print stream)" 100,100,1,libc.so.6
	refuses 0 "no call chain has a caller of 'absent'" pfx-fmt --callers absent stream
}

# bats test_tags=check
@test "--weight adds up a tracepoint's field, in every summary" {
	printf 'name: point\nID: 1\nformat:\n field:int common_pid; offset:0; size:4; signed:1;\n\n%s\n\nprint fmt: ""\n' \
		' field:int size; offset:4; size:4; signed:1;' >format
	tool make_stream format >stream <<-'END'
		1 test:point app 1 main;small 0000000010000000
		2 test:point app 1 main;small 0000000010000000
		3 test:point app 1 main;large 0000000000100000
		4 test:point app 1 main;small 00000000f7ffffff
		5 cpu-clock app 1000 main
	END
	equal "$(pfx-fmt --format folded --weight trace.size stream | xargs)" 'app;main;large 4096 app;main;small 32'
	equal "$(rows --sort sym --weight trace.size stream)" '4096,4096,1,large 32,32,3,small 0,4128,0,main'
	equal "$(rows --sort trace.size stream | cut -d' ' -f1-3)" '2,2,2,16,test:point 1,1,1,4096,test:point 1,1,1,-9,test:point'
	refuses 1 "no event has a number called 'bytes'" pfx-fmt --weight trace.bytes stream
}

# bats test_tags=check
@test "--baseline puts the largest change first, and an unchanged function stays put" {
	printf '1 cpu-clock old %s\n' '5000 main@/a/old;same@/a/old' '100 main@/a/old;worse@/a/old' '300 main@/a/old;gone@/a/old' |
		tool make_stream >before
	printf '1 cpu-clock app %s\n' '5000 main;same' '900 main;worse' | tool make_stream >after
	equal "$(rows --baseline before after)" \
		'900,900,1,worse,app,100,100 0,0,0,gone,old,300,300 0,5900,0,main,app,0,5400 5000,5000,1,same,app,5000,5000'
	equal "$(pfx-fmt --baseline before --no-header after | awk '{ print $1, $6 }' | xargs)" '+800ns worse -300ns gone 0 main 0 same'
	equal "$(rows --baseline before --sort comm after)" '5900,5900,2,app,0,0 0,0,0,old,5400,5400'
	equal "$(pfx-fmt --format folded --baseline before after | xargs)" 'main;gone 300 0 main;same 5000 5000 main;worse 100 900'
	refuses 1 absent pfx-fmt --baseline absent after
	refuses 2 'both be standard input' pfx-fmt --baseline - <after
	refuses 2 'it is an input' pfx-fmt --baseline before -o before after
	tool forge >raw
	refuses 1 'the baseline has no symbols' pfx-fmt --baseline raw after
	has "$(pfx-fmt --baseline raw after)" '(the baseline is incomplete'
}

# bats test_tags=check
@test "--every writes each span that has samples, to one output or to a file each" {
	known_stream
	equal "$(pfx-fmt --every 1 --format csv --sort comm stream | xargs)" \
		'self,total,samples,comm,time 600,600,2,app,1.000000000 250,250,1,worker,2.000000000 100,100,1,app,2.000000000 50,50,1,worker,5.000000000'
	has "$(pfx-fmt --every 1 stream)" '# 2001-09-09 01:46:42.000 cpu-clock: 350ns in 2 samples'
	pfx-fmt --every 1 -o %H%M%S.folded stream
	equal "$(echo ./*.folded)" './014641.folded ./014642.folded ./014645.folded'
	equal "$(cat 014645.folded)" 'worker;main 50'
	pfx-fmt --every 1 -o %H%M.svg stream
	equal "$(echo ./*.svg)" './0146-2.svg ./0146-3.svg ./0146.svg'
	refuses 2 'a file of its own' pfx-fmt --every 1 --format flamegraph stream
}

@test "--every is live, even when the program has gone quiet" {
	needs_recording && program counts
	background sh -c 'pfx-record -q -e cpu-clock:u sh -c "./counts name spinner; until [ -e end ]; do sleep 1; done" |
		pfx-symbolize -q | pfx-fmt --every 0.2 >out'
	eventually grep -qw spin out || { touch end && false; }
	touch end && wait $!
}

@test "--every needs no more memory for a longer stream" {
	needs_plain_build
	peak() { "$PYTHON" -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' "$@"; }
	for count in 10000 60000; do
		seq $count | sed 's/.*/&e-3 cpu-clock app 1 f&;g&/' | tool make_stream >stream
		saved[count]=$(($(peak pfx-fmt --format report stream) - $(peak pfx-fmt --every 1 stream)))
	done
	# The catalog grows alike in both, up to its own limit. The profile grows only without spans.
	((saved[60000] - saved[10000] > 10000))
}

@test "on a terminal a report fits the window, and --every redraws it in place" {
	needs script
	for i in {1..40}; do echo "$i cpu-clock app $i main;name_${i}_漢字_$(printf 'x%.0s' {1..90})_end_$i"; done |
		tool make_stream >stream
	in_terminal 20 70 'pfx-fmt --format report stream' >screen
	equal "$(wc -L <screen)" 70
	(($(wc -l <screen) < 20))
	grep -E '^ +4.88% +4.88% +1 +name_40.*\.\.x+_end_40 +app$' screen
	has "$(tail -1 screen)" 'and 27 more'
	equal "$(pfx-fmt --format report stream | grep -c 'x\{90\}')" 40
	echo "1 cycles app 1 std::map<$(printf 'pair<a,b>,%.0s' {1..9})>::find<int>" | tool make_stream >template
	has "$(in_terminal 20 70 'pfx-fmt --sort sym template')" ' std::map<..>::find<..>'
	in_terminal 20 70 'pfx-fmt --every 10 stream' >screen
	equal "$(grep -c $'\033\\[H' screen)" 4
	# Where a terminal would cut "in 10 samples" to "in 1s", the heading loses whole words.
	has "$(in_terminal 20 49 'pfx-fmt --every 10 stream')" $'cpu-clock: 55ns in ..\n'
}

# bats test_tags=check
@test "--reverse starts at the leaf, the suffix of -o picks the format, and misplaced options are refused" {
	known_stream
	pfx-fmt --reverse -o out.folded stream
	equal "$(sed -n 1p out.folded)" 'copy;parse;parse;main;app 400'
	pfx-fmt --sort dso -o out.tsv stream
	equal "$(sed -n 1p out.tsv)" $'self\ttotal\tsamples\tdso'
	pfx-fmt --format text -o out.csv stream
	equal "$(cat out.csv)" "$(pfx-fmt stream)"
	refuses 2 'folded has no use for --sort' pfx-fmt --format folded --sort sym stream
	refuses 2 '--weight is for summaries' pfx-fmt --format text --weight count stream
	refuses 2 '--sort chooses its keys' pfx-fmt --format report -F +pid stream
}

@test "stacks come out sorted and summed, however many there are" {
	"$PYTHON" -c 'import random
random.seed(1)
names = [f"f{n:05}" for n in range(20000)]
print("1 cycles app 1", ";".join(names[:9000]))
print("1 cycles app 1", ";".join(names[9000:]))
for _ in range(20000):
    pool = random.choice((names[:2], names[120:135], names))
    print("1 cycles app", random.randrange(9), ";".join(random.choices(pool, k=random.randint(1, 14))))' >lines
	# shellcheck disable=SC2094
	awk '{ sum[$5] += $4 } END { for (stack in sum) print stack, sum[stack] }' lines | LC_ALL=C sort >expected
	tool make_stream <lines | pfx-fmt --format folded -F -comm | diff expected -
}

@test "a program with known shares gets them, and perf report counts the same" {
	needs_perf && program shares
	perf-6.12 record -qN --no-bpf-event -e cpu-clock:u -F 4000 -g -o raw ./shares
	pfx-symbolize -q raw >stream
	share() { pfx-fmt --format report "${@:3}" stream | awk -v name="$1" -v column="$2" '$4 == name { print $column + 0 }'; }
	near "$(share three_parts 2)" 75 8
	near "$(share one_part 2)" 25 8
	near "$(share three_parts 2 --callers work)" 75 8
	perf-6.12 report -i raw --stdio -q -g none --children --no-inline -n -s sym -t , |
		sed -nE 's/^ *([0-9.]+%) *, *([0-9.]+%) *, *([0-9]+) *,\[.\] (main|work|[a-z]+_parts?) *$/\2 \1 \3 \4/p' | sort >by-perf
	equal "$(wc -l <by-perf)" 4
	pfx-fmt --format report stream | awk '$4 ~ /^(main|work|[a-z]+_parts?)$/ { print $1, $2, $3, $4 }' | sort | diff by-perf -
}

@test "a planted regression is the first row, even in a renamed program" {
	needs_recording && program shares && mv shares old && program shares -DEXTRA=4
	pfx-record -q -e cpu-clock:u -g ./old | pfx-symbolize -q >before
	pfx-record -q -e cpu-clock:u -g ./shares | pfx-symbolize -q >after
	equal "$(pfx-fmt --format tsv --no-header --baseline before --callers work after | cut -f4,5 | sed -n 1p)" $'one_part\tshares'
}

@test "annotate shows the hot line, inlined or not, and says what became of its file" {
	needs_recording && cp "$TESTS/programs/shares.c" .
	gcc -O2 -g -fno-omit-frame-pointer -o shares shares.c
	pfx-record -q -e cpu-clock:u -g ./shares >raw
	hottest() { grep -v '^#' | sort -rn | sed -n 1p; }
	for inlines in --inline --no-inline; do
		pfx-symbolize -q --srcline $inlines raw >stream
		pfx-fmt --format annotate stream >out
		has "$(hottest <out)" 'state = state * state'
		lacks "$(cat out)" changed
	done
	has "$(pfx-symbolize -q --srcline --inline raw | pfx-fmt --format annotate)" '# mix, inlined in shares: '
	equal "$(pfx-fmt --format tsv --no-header --sort srcline stream | cut -f4 | sed -n 1p)" \
		"shares.c:$(grep -n 'state = state \* state' shares.c | cut -d: -f1)"
	ln shares.c link
	refuses 2 'cannot write link: it is an input' pfx-fmt --format annotate stream -o link
	refuses 2 'it is an input' sh -c 'cat stream | pfx-fmt --format annotate --every 60 -o shares.c'
	cmp shares.c "$TESTS/programs/shares.c"
	pfx-fmt --format annotate stream -o out
	pfx-fmt --format annotate stream | same_as out
	echo 'int later;' >later.c # which a span after the first might need
	pfx-fmt -q --format annotate --every 60 stream -o later.c
	equal "$(cat later.c.old)" 'int later;'
	touch -d '+1 minute' shares.c
	has "$(pfx-fmt --format annotate stream)" 'shares.c: it has changed since'
	rm shares.c
	has "$(pfx-fmt --format annotate stream)" 'shares.c: the source file is missing'
	mkfifo shares.c
	has "$(pfx-fmt --format annotate stream)" 'shares.c: the source is not a regular file'
	refuses 0 --srcline sh -c 'pfx-symbolize -q raw | pfx-fmt --format annotate'
}
