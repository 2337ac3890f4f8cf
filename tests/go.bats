# Go: what its own tables give when a binary is stripped, and stacks that it leaves.
load helpers

CHAIN='runtime.main;main.main;main.outer;main.leaf$'

# build PROGRAM [FLAG...]: makes ./app.
build() {
	needs go && needs_recording
	go build -o app "${@:2}" "$TESTS/programs/$1.go"
}

record() {
	pfx-record -q -e cpu-clock:u "$@" ./app >raw
}

@test "a stripped Go program has its names and whole stacks" {
	for mode in exe pie; do
		build inlined -buildmode=$mode '-ldflags=-s -w'
		run -1 grep -E 'symtab|debug_' <(readelf -S app)
		record -g
		chains raw | all_match 'leaf$' "^runtime.goexit;$CHAIN"
		record --call-graph dwarf
		chains raw --no-inline | all_match 'leaf$' "^runtime.goexit;$CHAIN"
		chains raw | all_match 'leaf$' ';main.outer;main.middle;main.inlined;main.leaf$'
	done
}

@test "Go's table gives the lines and inlined calls that its DWARF gives" {
	needs llvm-symbolizer
	build varied
	mv app whole
	strip -o app whole
	record --call-graph dwarf,4096
	pfx-symbolize -q --srcline --inline raw | pfx-fmt --format jsonl --full-source-path >frames
	has "$(<frames)" '"inlined":true'
	mv whole app
	tool compare_lines "$PWD/app" <frames
}

@test "Go's table is found where a C linker has put it" {
	needs ld.lld
	for linker in bfd lld; do
		CC=gcc CGO_ENABLED=1 build inlined -buildmode=pie "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=$linker"
		record -g
		chains raw --inline | all_match 'leaf$' ';main.outer;main.middle;main.inlined;main.leaf$'
	done
}

@test "Go's stacks are whole through the vDSO and C, by either method" {
	for method in fp dwarf; do
		build vdso '-ldflags=-s -w'
		record --call-graph $method
		pfx-symbolize -q raw | columns dso,callchain |
			all_match '^.vdso.*time.Since' '\truntime.goexit;([^;]*;)?main.poll;time.Since;.*runtime.nanotime1;[^;]*$'
		CC=gcc CGO_ENABLED=1 build cgo
		record --call-graph $method
		chains raw | all_match 'c_leaf$' \
			'^runtime.goexit[^;]*;runtime.main;main.main;main.caller;[^;]*;runtime.cgocall;runtime.asmcgocall[^;]*;c_outer;c_leaf$'
	done
}

# bats test_tags=promise:names
@test "Go's own build id tells a large program from another build, and from a copy" {
	build vdso '-ldflags=-B none'
	truncate -s 17M app
	mv app other
	build inlined '-ldflags=-B none'
	truncate -s 17M app
	lacks "$(readelf -n app)" NT_GNU_BUILD_ID
	record
	cp app copy && mv copy app
	has "$(pfx-symbolize -q raw | columns sym)" main.leaf
	cp other app
	refuses 0 'a different build' pfx-symbolize raw
}

# bats test_tags=promise:names
@test "a stripped Go program without a GNU build id keeps its names when it is rebuilt or removed" {
	for size in 0 17M; do
		build inlined '-ldflags=-s -w -B none'
		truncate -s ">$size" app
		record -g -o file
		build vdso '-ldflags=-s -w -B none'
		chains file --inline | all_match 'leaf$' ';main.outer;main.middle;main.inlined;main.leaf$'
		cp app other && rm app
		has "$(pfx-symbolize -q file | columns sym)" main.leaf
		for kept in .cache/pfx/binaries/????????; do cp other "$kept"; done
		lacks "$(pfx-symbolize -q file | columns sym)" main.
	done
}
