# Generated code: where it lies, when its names come, and what else a jitdump says about it.
load helpers

setup_file() {
	cd "$BATS_FILE_TMPDIR" && program runtime
}

prepare() {
	needs_recording && needs_x86
	cp "$BATS_FILE_TMPDIR/runtime" .
}

remove_files() {
	[ ! -e maps ] || xargs rm -f <maps
	rm -f jit-*.dump
}

# record [OPTION...] ./runtime STEP...: writes ./raw, which is then all that has the names.
record() {
	pfx-record -q -e cpu-clock:u "$@" >raw
	remove_files
}

record_with_perf() {
	perf record -qN --no-bpf-event -e cpu-clock:u -k mono -o raw "$@"
}

# names [FILE]: the name of the thread and that of its generated code, whenever they change.
names() {
	pfx-symbolize -q "$@" | columns comm,sym,dso | grep '\.map$' | cut -f1,2 | tr '\t' = | uniq | xargs
}

@test "code in a memfd is named, from a map or a jitdump" {
	prepare
	for step in map=shared 'load=shared flush'; do
		# shellcheck disable=SC2086
		record ./runtime memfd $step run=shared
		equal "$(names raw)" shared=shared
		# shellcheck disable=SC2086
		record_with_perf ./runtime memfd $step run=shared
		equal "$(names raw)" shared=shared
		remove_files
	done
}

@test "a map that comes late names the earlier samples of a file, in any of its forms" {
	prepare
	for options in '' -z '-o file'; do
		# shellcheck disable=SC2086
		record $options ./runtime run=late idle map=late
		[ ! -e file ] || mv file raw
		equal "$(names raw)" late=late
	done
	equal "$(pfx-decode <raw | names)" late=late
	zstd -q raw
	equal "$(names raw.zst)" late=late
}

# bats test_tags=promise:names
@test "a late name that has a rival does not go back" {
	prepare
	record ./runtime run=first idle map=first map=second run=second
	lacks "$(names raw)" first=second
}

# bats test_tags=promise:names
@test "a parent's late name does not go back where its child has another" {
	prepare
	record ./runtime fork run=child idle map=child exit run=parent idle map=parent
	has "$(names raw)" child=
	lacks "$(names raw)" child=parent
	record ./runtime fork idle exit run=parent idle map=parent
	equal "$(names raw)" parent=parent
}

# bats test_tags=promise:names
@test "a map that an earlier process with the same pid has left gives no names" {
	prepare
	for case in 'yesterday [unknown]' 'now listed'; do
		for recorder in 'pfx-record -qN' 'perf record -qN --no-bpf-event'; do
			$recorder -e cpu-clock:u -o raw sh -c 'map=/tmp/perf-$$.map; echo $map >maps
				echo 0 7fffffffffff listed >$map; touch -d $0 $map; exec ./runtime run=code' "${case% *}"
			touch -d "${case% *}" "$(<maps)"
			found=$(names raw)
			remove_files
			equal "$found" "code=${case#* }"
		done
	done
}

# bats test_tags=promise:names
@test "a buffered jitdump's names apply from their own times" {
	prepare
	record ./runtime run=unlisted load=first flush run=first load=second run=second idle \
		load=third run=third idle flush
	equal "$(names raw)" 'unlisted=[unknown] first=first second=second third=third'
}

# bats test_tags=promise:names
@test "between two versions of a map that disagree, an address has no name" {
	prepare
	record ./runtime snapshot=first idle run=first run=second idle snapshot=second
	lacks "$(names raw)" second=first
}

@test "a damaged jitdump costs only the damaged part, and is reported" {
	prepare
	for damage in overlong=stub garbage; do
		steps=(load=first flush run=first "$damage" load=second flush run=second)
		pfx-record -e cpu-clock:u ./runtime "${steps[@]}" >raw 2>notices
		remove_files
		has "$(<notices)" '.dump is damaged'
		equal "$(names raw)" 'first=first second=second'
		record_with_perf ./runtime "${steps[@]}"
		equal "$(names raw)" 'first=first second=second'
		refuses 0 '.dump is damaged' pfx-symbolize raw
		remove_files
	done
}

# bats test_tags=promise:names
@test "a record that has lost its name ends the name before it, but not the map's" {
	prepare
	for step in load= undersized=second; do
		for recorder in record record_with_perf; do
			$recorder ./runtime load=first flush run=first $step flush run=second
			equal "$(names raw)" 'first=first second=[unknown]'
			remove_files
		done
	done
	record ./runtime map=mapped idle undersized=mapped flush run=mapped
	equal "$(names raw)" mapped=mapped
}

# bats test_tags=promise:names
@test "a jitdump's record with a wrong time gives no wrong name, and does not hold up the rest" {
	prepare
	record_with_perf ./runtime load=first run=first load=second run=second load=third \
		load=fourth run=fourth flush
	dump=$(echo jit-*.dump) && cp "$dump" whole
	# The second record's time is at 124. First it is far too late, and then far too early.
	for time in '\1\1\1\1\1\1\1\1' '\1\0\0\0\0\0\0\0'; do
		cp whole "$dump"
		printf %b "$time" | dd of="$dump" bs=1 seek=124 conv=notrunc status=none
		equal "$(names raw)" 'first=[unknown] second=[unknown] fourth=fourth'
		refuses 0 '.dump is damaged' pfx-symbolize raw
	done
}

@test "a map is found where .NET has been told to put it" {
	prepare && mkdir moved
	for directory in moved "$PWD/moved"; do
		rm -f maps
		# shellcheck disable=SC2046
		background env DOTNET_PerfMapJitDumpPath="$directory" ./runtime map=moved $(printf 'run=moved %.0s' {1..300})
		eventually test -s maps
		record -p $! --duration 0.3
		kill $!
		equal "$(names raw)" moved=moved
	done
}

@test "a jitdump that ends inside a record is reported, and a whole one is not" {
	prepare
	refuses 0 'damaged or truncated' pfx-record -e cpu-clock:u ./runtime overlong=stub flush
	record_with_perf ./runtime overlong=stub flush run=stub
	refuses 0 'damaged or truncated' pfx-symbolize raw
	lacks "$(pfx-record -e cpu-clock:u ./runtime cfi lines=0 load=whole flush 2>&1 >raw)" damaged
}

@test "a jitdump that lacks a name, or is gone, does not hide the map" {
	prepare
	record_with_perf ./runtime load=elsewhere flush memfd map=mapped run=mapped
	equal "$(names raw)" mapped=mapped
	rm jit-*.dump
	equal "$(names raw)" mapped=mapped
	remove_files
}

@test "a jitdump's lines are used, whatever its writer has added to their addresses" {
	prepare
	hottest_line() { pfx-symbolize -q --srcline "$@" | columns sym,srcline | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2, $3 }'; }
	for shift in 0 64 128; do
		record ./runtime lines=$shift load=lined flush run=lined
		equal "$(hottest_line raw)" 'lined loop.js:12'
	done
	equal "$(pfx-decode raw | hottest_line)" 'lined loop.js:12'
	record_with_perf ./runtime lines=0 load=lined flush run=lined
	equal "$(hottest_line raw)" 'lined loop.js:12'
	record ./runtime lines=30 load=misplaced flush run=misplaced
	lacks "$(hottest_line raw)" .js
}

@test "node's lines come from its jitdump" {
	needs node && needs_recording
	record node --perf-prof "$TESTS/programs/hot.js"
	pfx-symbolize -q --srcline raw | columns sym,srcline >out
	all_match '\\*.?hotFunction.*\t.*js' '\thot.js:[1-5]$' <out
	(($(grep -c $'\thot.js:3$' out) * 10 > $(grep -c '\*.\?hotFunction' out) * 9))
}

@test "Java's signatures read as Java" {
	prepare
	while read -r given expected; do
		record ./runtime "map=$given" run=java
		equal "$(names raw)" "java=$expected"
		equal "$(names raw --no-demangle)" "java=$given"
	done <<-'END'
		Ljava/util/Map$Entry;<init>([[ILjava/lang/String;Z)V java.util.Map$Entry.<init>(int[][], java.lang.String, boolean)
		Lcom/example/Main;::run com.example.Main.run
		Lcom/example/Main;run(Q)V Lcom/example/Main;run(Q)V
	END
}

@test "a jitdump's CFI unwinds code that keeps no frame pointer" {
	prepare
	steps=(cfi load=framed flush idle run=framed)
	for options in -g '--call-graph dwarf' '--call-graph dwarf --keep-stacks'; do
		# shellcheck disable=SC2086
		record $options ./runtime "${steps[@]}"
		chains raw --no-inline | all_match 'framed$' 'main;run;framed$'
	done
	record_with_perf --call-graph dwarf,2048 ./runtime "${steps[@]}"
	chains raw --no-inline | all_match 'framed$' 'main;run;framed$'
	remove_files
}
