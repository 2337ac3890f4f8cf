# What perf 7 records that older versions do not, and what it makes of pfx's streams.
load helpers

needs_perf7() {
	needs perf-7
	needs_root
}

record() { perf-7 record -qN --no-bpf-event -o raw "$@"; }
script7() { perf-7 script --no-inline "$@"; }

# Puts each sample of a text with call chains on one line.
one_line_each() { awk -v RS= '{ $1 = $1; print }'; }

@test "perf 7's recordings print as in perf 7, without a notice" {
	needs_perf7 && program chain
	fields=comm,pid,tid,time,period,event,ip,dso
	for options in '' -g -z '--threads -g' '--no-buildid-mmap --buildid-all' '--latency --sample-cpu' \
		'--data-mmap --sample-mem-info' '-s --namespaces --all-cgroups' '--per-thread -T'; do
		echo "with $options"
		rm -rf raw
		# shellcheck disable=SC2086
		record -e cpu-clock:u -F 500 $options ./chain
		pfx-decode raw 2>notices | pfx-fmt -F $fields >ours
		equal "$(<notices)" ''
		has "$(<ours)" /chain
		script7 -i raw -F $fields | diff - ours
	done
	perf-7 record -qN -e cpu-clock:u -F 500 -g -o - ./chain >raw
	pfx-symbolize -q --no-inline raw | pfx-fmt | same_text <(script7 -i - <raw) -
}

@test "the features that perf 7 added are in the header" {
	needs_perf7
	record -e cpu-clock:u true
	new='e_machine|e_flags|cacheline size'
	perf-7 script --header-only -i raw | grep -E "$new" >expected
	equal "$(wc -l <expected)" 3
	pfx-decode --header raw | grep -E "$new" | diff expected -
}

# bats test_tags=check
@test "the record types that perf 7 added get no notice" {
	for type in 84 85 86; do
		tool forge --extra $type >raw
		lacks "$(pfx-decode raw 2>&1 >stream)" type # the notice of its lost samples remains
		equal "$(columns tid stream | wc -l)" 6
	done
}

@test "deferred call chains get the user's frames, as in perf 7" {
	needs_perf7 && program counts
	record -e cpu-clock -F 2000 --call-graph fp,defer ./counts calls 300000
	[[ $(pfx-decode --stats raw) == *CALLCHAIN_DEFERRED* ]] || skip "needs a kernel that defers call chains"
	chains raw | all_match sys_getppid 'syscall;entry_SYSCALL_64'
	# Not the exec and the exit, whose samples perf gives the next program's frames or the cookie.
	in_calls() { one_line_each | grep ' do_syscall_64 .* syscall\b'; }
	pfx-symbolize -q --no-inline raw | pfx-fmt -F ip,sym | in_calls >ours
	script7 -i raw -F ip,sym | in_calls | diff - ours
	equal "$(columns tid raw | wc -l)" "$(script7 -i raw -G -F tid | wc -l)"
}

# bats test_tags=check
@test "a deferred call chain is the same as one that is not" {
	fields=time,ip,callchain,brstack,uregs,code_page_size
	tool forge | pfx-fmt -q -F $fields >expected
	has "$(<expected)" 1109
	for options in '' --big-endian '--pipe --zstd 83'; do
		# shellcheck disable=SC2086
		tool forge --deferred whole $options | pfx-decode | pfx-fmt -q -F $fields | diff expected -
	done
}

# bats test_tags=check
@test "a sample whose deferred frames never come keeps its own, and the name of its program" {
	tool forge --deferred lost >raw
	equal "$(columns comm raw | xargs)" 'app app app app next next'
	equal "$(pfx-fmt -q -F ip raw | one_line_each | xargs)" '401100 401101 ffffffff81000120 401103 401100 ffffffffc0000120'
}

# bats test_tags=check
@test "an off-CPU sample has the thread, time and call chain of its payload" {
	for options in sums long-waits 'sums --big-endian'; do
		# shellcheck disable=SC2086
		tool forge --pipe --samples 2 --off-cpu $options >raw
		equal "$(columns comm,pid,tid,period,event,dso raw | xargs)" \
			"$(printf 'app 100 101 %d offcpu-time /absent/app\n' 1000 1001 | xargs)"
		equal "$(pfx-fmt -q -F ip raw | one_line_each | xargs)" '401100 401109 401101 401109'
	done
}

@test "an off-CPU sample prints as in perf 7" {
	needs_perf7
	tool forge --pipe --off-cpu sums >raw
	# perf indents the command here, unlike in its other samples with call chains.
	pfx-symbolize -q raw | pfx-fmt -q | diff -w <(script7 -i - <raw) -
}

# bats test_tags=check
@test "the innermost frame of an LBR call stack is the sample's address" {
	# The third sample is in the kernel, and keeps the address at which its thread entered it.
	equal "$(tool forge --lbr-stack --samples 3 | pfx-fmt -q -F ip | one_line_each)" \
		$'401100 401102 401103\n401101 401102 401103\nffffffff81000120 401102 401102 401103'
}

@test "an LBR call stack prints as in perf 7" {
	needs_perf7
	tool forge --lbr-stack --samples 2 >raw
	pfx-symbolize -q raw | pfx-fmt -F comm,ip,sym,dso | diff <(script7 -i raw -F comm,ip,sym,dso) -
}

@test "every perf reads all of pfx's samples, and warns of nothing" {
	needs_perf7 && needs_perf && needs_tracefs && program chain
	for options in -g '-z --switch-events' '--call-graph dwarf -F 99' '-e {cpu-clock,sched:sched_process_exec}'; do
		# shellcheck disable=SC2086
		pfx-record -q $options ./chain >raw
		pfx-fmt -q -G -F tid,time --ns raw >ours
		[ -s ours ]
		for perf in perf-6.1 perf-6.12 perf-7; do
			echo "$perf, with $options"
			$perf script -G -F tid,time --ns -i - <raw 2>warnings | diff -w ours -
			$perf report --header-only -i - <raw 2>>warnings >header
			has "$(<header)" hostname
			equal "$(<warnings)" ''
		done
	done
}
