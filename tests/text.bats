# pfx-fmt's text, against perf script's, and its tables.
load helpers

# like_perf OPTION...: both print ./raw the same way.
like_perf() {
	echo "with $*"
	pfx-symbolize -q --no-inline raw | pfx-fmt -q "$@" | same_as <(perf_script --no-inline -i raw "$@")
}

record() { perf-6.12 record -qN --no-bpf-event -o raw "$@"; }

@test "every field of a sample prints as in perf" {
	needs_perf && forge_for_perf
	for field in comm pid tid pid,tid cpu time period event ip ip,sym ip,sym,symoff ip,dso ip,dsoff addr \
		addr,data_src weight ins_lat phys_addr data_page_size code_page_size iregs uregs brstack \
		brstack,dso brstacksym brstacksym,dso brstackoff brstackoff,dso cgroup misc; do
		like_perf -F $field
		like_perf -G -F comm,$field
	done
	like_perf --show-mmap-events -F ip,brstack
	like_perf --show-lost-events
	like_perf --show-cgroup-events
}

@test "options and other tools' command lines print as in perf" {
	needs_perf && program chain
	record -g -k monotonic -e cpu-clock:u --sample-cpu --switch-events --namespaces \
		-F 300 sh -c 'sleep 0.01; ./chain; true'
	for options in '' -G '-F +pid' '-F -period,-dso' '-F sw:comm,tid' '-F +tod' '-F +dsoff' --header --ns \
		--reltime --deltatime '--max-stack 2' '--stop-bt middle' --show-task-events --show-mmap-events \
		--show-switch-events --show-namespace-events '-F comm,pid,tid,cpu,time,event,ip,sym,dso,trace'; do
		# shellcheck disable=SC2086
		pfx-symbolize -q --no-inline raw | pfx-filter -q -S leaf | pfx-fmt -q $options |
			same_as <(perf_script --no-inline -i raw -S leaf $options)
	done
	# Outside leaf, pfx may name more than perf does.
	chains raw | grep -c ';leaf$'
	pfx-symbolize -q --no-inline raw | pfx-fmt -q | same_text <(perf_script --no-inline -i raw) -
}

@test "source lines print as in perf" {
	needs_perf && program chain
	record -e cpu-clock:u ./chain
	for options in '' --full-source-path; do
		pfx-symbolize --srcline raw | pfx-filter -S leaf | pfx-fmt -F ip,sym,srcline $options |
			same_as <(perf_script -i raw -S leaf -F ip,sym,srcline $options)
	done
}

@test "the addresses of page faults are named as in perf" {
	needs_perf && program counts
	record -e faults:u -c 1 -d ./counts faults 3
	pfx-symbolize raw | pfx-filter -S touch_pages | pfx-fmt -F addr,ip,sym,dso >out
	same_as <(perf_script -i raw -S touch_pages -F addr,ip,sym,dso) <out
	has "$(cat out)" pages
}

@test "every tracepoint of a mixed workload prints as in perf, by steps and by libtraceevent" {
	needs_perf && needs_tracefs
	systems=$(pfx-record --list --name-only tracepoint | cut -d: -f1 | uniq | sed 's/$/:*/' |
		grep -E '^(sched|signal|task|timer|kmem|filemap|raw_syscalls|ext4|writeback|sock|net|workqueue|mmap):' | paste -sd,)
	ulimit -n "$(ulimit -Hn)"
	record -m 2048 -e "$systems" -e 'syscalls:sys_*_openat,syscalls:sys_*_mmap' sh -c \
		'ls -l /usr/bin | sort | gzip >out; sync out; sleep 0.01; cat /proc/uptime >out; kill -CHLD $$'
	pfx-symbolize raw | pfx-fmt 2>err | same_text <(perf_script -i raw) -
	[ ! -s err ]
	"$BUILD/tests/trace_steps" raw
}

@test "a format that libtraceevent cannot parse still gives its fields, quietly" {
	needs_tracefs
	pfx-record -q -e syscalls:sys_enter_write sh -c 'printf hello >/dev/null' >raw
	equal "$(pfx-fmt --format tsv --no-header -F trace.count raw 2>&1)" 5
	pfx-fmt -F trace raw 2>&1 | grep -E '^[^:]*fd[:=].*count[:=]'
}

@test "a kernel's string of one character or none is read within its bounds" {
	needs_tracefs
	grep -q ' : ".\{24,\}"$' /sys/kernel/tracing/printk_formats || skip "needs a kernel with strings"
	perf record -qN --no-bpf-event -m 512 -e raw_syscalls:sys_exit -o raw dd if=/dev/zero of=zeros bs=1 count=1000
	perl -0777 -pe 's/ : "[ -~]{24,}"\n/pack "A" . length $&, qq( : "a"\n0x1 : ""\n0x2 : "\n)/e or die' raw >short
	has "$(pfx-fmt -F trace short)" 'NR '
	"$BUILD/tests/trace_steps" short
}

@test "the styles of call chains" {
	tool forge --samples 1 | pfx-symbolize -q >stream
	style() { pfx-fmt -q -F ip,sym "$@" stream | tr -s ' \t\n' ' '; }
	equal "$(pfx-fmt -q --oneline stream | wc -l)" 1
	has "$(style --oneline --arrows)" '401100 [unknown] <- 401109 [unknown]'
	has "$(style --unknown-as-addr)" '[0x1100]'
	has "$(pfx-fmt -q -F ip --indent 30 stream)" "$(printf '%30s\t%10s401100' '' '')"
	needs_recording && program chain
	pfx-record -q -e cpu-clock:u -g ./chain | pfx-symbolize | pfx-fmt --oneline --skip-symbols 'mid*' -F ip,sym |
		all_match ' leaf( |$)' ' leaf +[0-9a-f]+ outer'
}

# bats test_tags=check
@test "a field that pfx lacks is refused by name, and a missing stage is named" {
	tool forge >raw
	refuses 2 brstackinsn pfx-fmt -F +brstackinsn raw
	refuses 0 pfx-symbolize pfx-fmt raw
	refuses 0 --srcline sh -c 'pfx-symbolize -q raw | pfx-fmt -F +srcline'
}

# bats test_tags=promise:text
@test "odd names stay text in every format" {
	needs_recording && needs sqlite3 && program counts
	mv counts $'a,"b]\t'
	for name in $'a,"b"\tc\\' $'x\ny\033[2J' '=1+1' $'caf\xc3' '<a>&;b'; do
		pfx-record -q -e cpu-clock:u $'./a,"b]\t' name "$name" | pfx-symbolize | pfx-filter -S spin >stream
		for format in text csv tsv jsonl folded flamegraph; do pfx-fmt --format $format -o $format stream; done
		tool check_tables "$name" $'a,"b]\t'
		equal "$(sqlite3 :memory: '.import --csv csv t' 'select count(*) from t where sym = "spin"')" \
			"$(wc -l <jsonl)"
	done
}

@test "tables have typed tracepoint fields" {
	needs_tracefs && program counts
	pfx-record -q -e syscalls:sys_exit_close,sched:sched_process_exec ./counts closes 2 >raw
	equal "$(pfx-fmt --format csv -F event,trace.ret raw | tail -1 | tr -d '\r')" syscalls:sys_exit_close,-9
	equal "$(columns trace.filename raw | sed -n 1p)" ./counts
	pfx-fmt -q --format jsonl raw | "$PYTHON" -c 'import json, sys
assert [json.loads(line) for line in sys.stdin][-1]["trace"]["ret"] == -9'
	equal "$(pfx-fmt -q --format tsv raw | sed -n 1p | tr '\t' ,)" \
		host,time,event,comm,pid,tid,cpu,period,ip,sym,symoff,dso,callchain,trace
}
