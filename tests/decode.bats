# Reading recordings of every kind, describing them and merging them.
load helpers

ALL=comm,pid,tid,cpu,time,period,event,ip,dso,addr,data_src,weight,ins_lat,phys_addr,data_page_size
ALL+=,code_page_size,iregs,uregs,brstack,cgroup,misc,callchain

@test "the public corpus prints as in perf" {
	corpus=$TESTS/../../shared/corpus
	[ -d "$corpus" ] || skip "the corpus is not here"
	for expected in "$corpus"/expected/*.txt.zst; do
		pfx-symbolize -q "$corpus/$(basename "$expected" .txt.zst).data" | pfx-fmt -q |
			same_text --no-names <(zstd -dc "$expected") -
	done
	equal "$(columns tid "$corpus/simpleperf-arm64-private-records.data" | wc -l)" 21
}

# bats test_tags=check
@test "byte order, format, attribute size and compression change nothing" {
	tool forge | columns $ALL >expected
	equal "$(wc -l <expected)" 6
	for options in --big-endian --pipe '--big-endian --pipe' '--attr-size 104' '--attr-size 400' \
		'--zstd 81' '--zstd 83 --pipe'; do
		# shellcheck disable=SC2086
		tool forge $options >raw
		columns $ALL raw | diff expected -
		zstd -c raw | pfx-decode -qz | columns $ALL | diff expected -
	done
}

@test "what either perf records prints as in perf" {
	needs_perf && workload
	for perf in perf perf-6.12; do
		for options in '' -g -z --threads '-e {cpu-clock,faults}:S' '-d -e faults'; do
			rm -rf raw
			# shellcheck disable=SC2086
			$perf record -qN --no-bpf-event -e cpu-clock -F 500 $options -o raw ./workload 0.1
			pfx-symbolize --no-inline raw | pfx-fmt | same_text <(perf_script --no-inline -i raw) -
		done
		$perf record -qN --no-bpf-event -e cpu-clock -o - ./workload 0.1 >raw
		columns tid <raw | grep -c .
		equal "$(columns tid <raw | wc -l)" "$(perf_script -F tid -i - <raw | wc -l)"
	done
}

@test "either perf's stack dumps unwind as in perf" {
	needs_perf && program chain
	for perf in perf perf-6.12; do
		$perf record -qN --no-bpf-event -e cpu-clock:u -F 500 --call-graph dwarf -o raw ./chain
		# Not the start and the exit, where perf's unwinder goes astray.
		pfx-symbolize --no-inline raw | pfx-filter -S leaf | pfx-fmt |
			same_text <(perf_script --no-inline -i raw -S leaf) -
	done
}

@test "a kernel module prints as in perf" {
	needs_perf
	forge_for_perf
	pfx-symbolize -q raw | pfx-fmt -F comm,ip,sym,dso | diff <(perf_script -i raw -F comm,ip,sym,dso) -
}

@test "an unknown record type gets one notice" {
	tool forge --extra 120 >raw
	equal "$(pfx-decode raw 2>&1 >stream | grep -c 120)" 1
	equal "$(columns tid stream | wc -l)" 6
}

# bats test_tags=check,promise:damage
@test "a file whose recorder was killed is recovered" {
	tool forge --killed >raw
	run -1 columns comm raw
	equal "$(grep -c ^app <<<"$output")" 6
}

@test "--evlist, --header and --buildids print as in perf" {
	needs_perf && needs_tracefs
	perf-6.12 record -qN -g -e '{cpu-clock,faults},sched:sched_switch' -o raw ls >/dev/null
	for option in '' -v -F -g --trace-fields; do
		pfx-decode --evlist $option raw | same_as <(perf-6.12 evlist $option -i raw )
	done
	pfx-decode --buildids raw | sort | same_as <(perf-6.12 buildid-list -i raw | sort)
	pfx-decode --header raw | same_as <(perf_script --header-only -i raw)
}

@test "--stats and --dump show either stream" {
	tool forge >raw
	equal "$(pfx-decode --stats raw | awk '/SAMPLE events/ { print $3 }' | xargs)" '6 6'
	equal "$(pfx-decode --dump raw | grep -c SAMPLE)" 6
	has "$(pfx-decode -q raw | pfx-decode --dump)" LOCATION
	needs_recording
	lacks "$(pfx-record -q true | pfx-decode --stats)" EVENT_TYPE
}

@test "--stats counts each event's samples, those of a group's counters too" {
	needs_recording
	for events in 'faults/period=9/,minor-faults/period=5/' '{faults/period=9/,minor-faults}:S'; do
		pfx-record -q -e "$events" true >raw
		equal "$(pfx-decode --stats raw | awk '/SAMPLE events/ && seen++ { print $3 }' | xargs)" \
			"$(columns event raw | sort | uniq -c | awk '{ print $1 }' | xargs)"
	done
}

# bats test_tags=threads
@test "merged inputs are in order of the wall clock, and keep their hosts apart" {
	needs_namespaces && program counts
	on() { unshare -upf --mount-proc sh -c "hostname $1; exec pfx-record -q $2 -e cpu-clock ./counts name $1"; }
	# Through files, since the merge does not wait for long for a live input that is silent.
	on a -z >first &
	on b '-k realtime' >second
	wait $!
	pfx-decode first second | pfx-symbolize | columns time,host,comm,sym >out
	sort -c -k1,1n -s out
	equal "$(grep $'\tspin$' out | cut -f2,3 | sort -u | xargs)" 'a a b b'
}

# bats test_tags=threads,promise:live
@test "a silent input does not hold up the others, and a broken one is named" {
	needs_recording && program counts
	pfx-record -q -e cpu-clock -o whole ./counts name whole
	mkfifo silent
	background sh -c 'exec sleep 60 >silent'
	silencer=$!
	background sh -c 'pfx-decode whole silent 2>err | pfx-fmt >out; touch ended'
	eventually grep -q whole out
	kill $silencer
	eventually test -e ended
	has "$(cat err)" silent
	head -c -100 whole >broken
	refuses 1 'broken: truncated' pfx-decode -o merged broken whole
	(($(columns tid merged | wc -l) > $(columns tid whole | wc -l)))
}

# bats test_tags=check
@test "a merge takes more inputs than the soft limit on open files" {
	tool forge --samples 3 >one
	for i in {1..200}; do ln one "input$i"; done
	(ulimit -Sn 64 && pfx-decode -q -o merged input*)
	equal "$(columns tid merged | wc -l)" "$((200 * $(columns tid one | wc -l)))"
}

# bats test_tags=check
@test "many inputs merge as they do in small groups, with or without temporary files" {
	tool scattered 100 200
	for name in input??[0-7]; do pfx-decode -qz -o packed "$name" && mv packed "$name"; done
	pfx-decode -q -o first input0[0-4]?
	pfx-decode -q -o second input0[5-9]?
	show() { pfx-decode -q "$@" | pfx-fmt -q --show-mmap-events -F pid,time,ip,dso; }
	show first second >expected
	equal "$(wc -l <expected)" $((100 * 201))
	show input* | cmp - expected
	TMPDIR=absent show input* | cmp - expected
}

# bats test_tags=check
@test "a merge makes no temporary file of an input that inflates to much, or is damaged" {
	tool scattered 1 100
	pfx-decode -q -o stream input000
	mkdir temporary
	read -ra others <<<"$(printf 'stream %.0s' {1..64})"
	# A file that is made there changes the directory's time.
	uses_temporary() {
		touch -d @0 temporary
		TMPDIR=temporary pfx-decode -q "${others[@]}" "$1" >merged 2>errors || true
		[ "$(stat -c %Y temporary)" != 0 ] && echo yes || echo no
	}
	zstd -qc stream >small
	equal "$(uses_temporary small)" yes
	python3 -c 'import sys; sys.stdout.buffer.write(open("stream", "rb").read() * 500)' | zstd -q >large
	equal "$(uses_temporary large)" no
	equal "$(cat errors)" ''
	{ cat small && echo junk; } >damaged
	equal "$(uses_temporary damaged)" no
	has "$(cat errors)" "damaged: at byte $(wc -c <stream): cannot decompress"
}

# bats test_tags=check
@test "a merge keeps each sample's address when the stream is renumbered" {
	tool scattered 2 150000
	pfx-decode -q -o merged input*
	has "$(pfx-decode --stats merged)" 'RESET events'
	columns pid,period,ip merged >out
	equal "$(awk '$3 == sprintf("0x%x", $2) && $1 == $2 % 256' out | wc -l)" 300000
}

# bats test_tags=check
@test "a merge keeps what a filter printed with its sample" {
	filter unruly
	for pid in 100 200; do tool forge --pid $pid | pfx-filter -q unruly.so --dlarg $pid -o $pid; done
	pfx-decode -q 100 200 | pfx-fmt -q -F pid | all_match '<' '^(<100> +100|<200> +200) $'
}
