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
