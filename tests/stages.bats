# What passes between the stages, and what a pipeline must leave unharmed.
load helpers

# bats test_tags=check
@test "a held sample outlasts resets, and order and watermarks stay right" { "$BUILD/tests/reorder"; }

# bats test_tags=check
@test "pages that are lent to a pipe arrive unchanged, however large it is" { "$BUILD/tests/lender"; }

# bats test_tags=check
@test "a stream stays whole through a program that holds on to the pipe's pages, as pv does" {
	cc -O2 -o soak "$TESTS/bench/soak.c" && ./soak 200000 20 >raw
	pfx-fmt -q raw >expected
	pfx-decode -q raw | "$PYTHON" -c '
import fcntl, os, sys
held = []
while True:
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 2**20)
    moved = os.splice(0, writer, 2**20)
    os.close(writer)
    if not moved:
        break
    held.append(reader)
for reader in held:
    sys.stdout.buffer.write(os.read(reader, 2**20))' | pfx-fmt -q | cmp expected -
}

# bats test_tags=check,promise:inputs
@test "the last stage's -o keeps a recording, a binary or a kallsyms that an earlier one may read" {
	tool forge >copy
	for last in 'pfx-fmt --format folded' pfx-symbolize 'pfx-filter -z' 'pfx-decode --stats' 'pfx-decode copy -'; do
		cp copy raw
		# The first stage opens the file only when the later ones have had time to start.
		# shellcheck disable=SC2086,SC2094
		{ sleep 0.1 && cat raw; } | pfx-decode -q | $last -o raw 2>err
		cmp copy raw.old
		run ! cmp -s copy raw
		has "$(cat err)" raw.old
	done
	echo 'ffffffff81000000 T _text' >names
	cp /bin/true binary
	pfx-symbolize -q --kallsyms names copy | pfx-fmt -q -o names
	pfx-fmt -q copy -o binary
	has "$(cat names.old)" _text
	cmp /bin/true binary.old
}

# bats test_tags=check,promise:inputs
@test "it also keeps a list, and a recording that another program unpacks" {
	tool forge >raw
	for names in $'app\nother\n' $'Thread 1\napp' $'\357\273\277app\r\n' $'map<a, b>::at\napp'; do
		printf %s "$names" | tee copy >list
		{ sleep 0.1 && pfx-filter -i raw --comms file://list; } | columns comm -o list
		cmp copy list.old
		equal "$(wc -l <list)" 6
	done
	for packer in 'gzip -n' gzip xz; do
		$packer -c raw | tee copy >packed
		# shellcheck disable=SC2094
		$packer -d <packed | pfx-fmt -q -o packed
		cmp copy packed.old
	done
}

# bats test_tags=check
@test "an earlier result is simply replaced" {
	tool forge >raw
	for _ in 1 2; do
		pfx-decode -q raw -o stream
		pfx-decode -q raw | pfx-fmt -q -G -o plain
		for format in text csv tsv jsonl report folded flamegraph pprof; do
			pfx-decode -q raw | pfx-fmt -q --format $format -o $format
		done
	done
	equal "$(echo *)" 'csv flamegraph folded jsonl plain pprof raw report stream text tsv'
}

# bats test_tags=promise:inputs
@test "-o refuses the file of a list, a filter, a script, --kallsyms and --vmlinux" {
	tool forge >raw
	filter unruly
	echo app >file.py
	for command in 'pfx-filter --comms other,file://file.py' 'pfx-fmt --stop-bt file://file.py' \
		'pfx-symbolize --kallsyms file.py' 'pfx-filter -k file.py' 'pfx-fmt -s python:file.py'; do
		# shellcheck disable=SC2086
		refuses 2 'it is an input' ${command%% *} -i raw -o ./file.py ${command#* }
		equal "$(cat file.py)" app
	done
	refuses 2 'it is an input' pfx-filter -i raw unruly.so -o unruly.so
}

# bats test_tags=promise:private
@test "a stream that is redirected into a new file is private, and text is not" {
	needs_recording
	umask 022
	pfx-record -q true >raw
	pfx-symbolize -q raw >stream
	pfx-fmt -q raw >text
	cp stream shared && chmod 644 shared && pfx-decode -q raw >>shared
	equal "$(stat -c %a raw stream text shared | xargs)" '600 600 644 644'
}

# bats test_tags=check
@test "a list is read in any encoding that has a byte order mark" {
	tool forge >raw
	for encoding in UTF-8 UTF-16LE UTF-16BE UTF-32LE UTF-32BE; do
		printf '\357\273\277app\r\nnaïve\r\n' | iconv -f UTF-8 -t $encoding >names
		equal "$(pfx-filter -q -i raw --comms file://names | columns comm | wc -l)" 6
	done
	printf '\357\273\277%s\n' other app >joined
	equal "$(pfx-filter -q -i raw --comms file://joined | columns comm | wc -l)" 6
	echo app | iconv -t UTF-16LE >unmarked
	printf '\377\376a' >truncated
	refuses 2 'save it as UTF-8' pfx-filter -i raw --comms file://unmarked
	refuses 2 'save it as UTF-8' pfx-filter -i raw --comms file://truncated
}

# bats test_tags=check
@test "a name picks its versioned symbols, but not its PLT entry" {
	printf '%s e app 1 main;%s@/lib\n' 1 nap 2 nap-V1 3 nap--V2 4 nap-plt 5 napping | tool make_stream |
		LC_ALL=C sed 's/nap--V2/nap@@V2/; s/nap-V1/nap@V1/; s/nap-plt/nap@plt/' >stream
	equal "$(pfx-filter -i stream -S nap | columns sym | xargs)" 'nap nap@V1 nap@@V2'
	equal "$(pfx-filter -i stream -S nap@V1,nap@plt | columns sym | xargs)" 'nap@V1 nap@plt'
}

@test "a filter sees the frames of a stack dump, before and after pfx-symbolize" {
	needs_recording && program chain -fomit-frame-pointer
	pfx-record -q -e cpu-clock:u --call-graph dwarf ./chain >raw
	chains raw | grep ';middle' >expected
	(($(wc -l <expected) > 3))
	pfx-filter -i raw chain-contains.so --dlarg 'middle*' | chains - | diff expected -
	pfx-symbolize -q raw | pfx-filter chain-contains.so --dlarg 'middle*' | columns callchain | diff expected -
}

@test "a filter that keeps nothing gets a notice, unless it prints" {
	tool forge >raw
	refuses 0 'kept none of 6 samples' pfx-filter -i raw chain-contains.so --dlarg absent
	filter unruly
	pfx-filter -i raw unruly.so --dlarg text chain-contains.so --dlarg absent >stream 2>err
	lacks "err: $(cat err)" 'kept none'
}

@test "a copy of kallsyms may be UTF-16" {
	needs_root
	perf record -qN --no-bpf-event -e cpu-clock:k -o raw dd if=/dev/zero of=/dev/null bs=1M count=2000 status=none
	sed -E '/ _s?text$/!s/ ([tT]) / \1 copy_/; s/$/\r/' /proc/kallsyms | iconv -t UTF-16 >wide
	pfx-symbolize -q --kallsyms wide raw | columns sym,dso | all_match kernel.kallsyms '^copy_'
}

# bats test_tags=check,promise:damage
@test "pfx.py finds every flipped bit, and delivers no sample that it has changed" {
	tool forge | pfx-symbolize -q >stream
	PYTHONPATH=$TESTS/../cmd/pfx-fmt/runners "$PYTHON" - <<-'END'
		import io, pfx
		data = open("stream", "rb").read()
		whole = list(pfx.samples(io.BytesIO(data + data)))[:6]
		for bit in [*range(256), *range(256, 8 * len(data), 37)]:
		    damaged, got = bytearray(data), []
		    damaged[bit // 8] ^= 1 << bit % 8
		    try:
		        got.extend(pfx.samples(io.BytesIO(damaged)))
		    except pfx.StreamError:
		        assert got == whole[:len(got)], bit
		    else:
		        raise SystemExit(f"bit {bit} passed")
	END
}

# bats test_tags=check,promise:releases
@test "every stage passes on the parts and sideband kinds of a later release, with their ids" {
	tool later_stream write >stream
	pfx-decode -q stream | pfx-filter | pfx-symbolize -q | tool later_stream read >out
	equal "$(xargs <out)" 'sideband 99 tail 30 plain 48 0x2000 54 second 60 22 200 high 201 higher'
	equal "$(pfx-fmt -q --show-task-events -F tid stream | xargs)" 22
	has "$(pfx-decode --dump stream)" UNKNOWN_99
}

# bats test_tags=promise:damage
@test "a flipped bit in the recorder's stream fails the reader, or is in padding" {
	needs_recording && program chain
	for option in -q -qz; do
		pfx-record $option -g -e cpu-clock:u ./chain >raw
		"$PYTHON" - <<-'END'
			import random, subprocess
			def read(data):
			    return subprocess.run(["pfx-fmt", "-q", "-F", "comm,time,ip"], input=data, capture_output=True)
			data = open("raw", "rb").read()
			whole = read(data)
			assert whole.returncode == 0 and whole.stdout
			random.seed(1)
			for bit in [*range(128, 320, 13), *random.sample(range(8 * len(data)), 30)]:
			    damaged = bytearray(data)
			    damaged[bit // 8] ^= 1 << bit % 8
			    result = read(damaged)
			    assert result.returncode == 1 or result.stdout == whole.stdout, bit
			    assert set(result.stdout.splitlines()) <= set(whole.stdout.splitlines()), bit
		END
	done
}
