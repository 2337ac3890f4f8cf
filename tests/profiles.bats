# What summaries call code without symbols, and what pprof's readers make of a profile.
load helpers

pprof() { go tool pprof -symbolize=none "$@" profile; }

@test "stripped functions stay apart in every summary, under the addresses that they start at" {
	needs_recording
	for linking in -pie -static; do
		program shares $linking
		read -r work three one < <(for name in work three_parts one_part; do
			printf '[shares+%#x] ' "$(address_of shares $name)"
		done && echo)
		strip shares
		pfx-record -q -e cpu-clock:u -F 500 -g ./shares | pfx-symbolize -q >stream
		equal "$(pfx-fmt --format report --no-header stream | awk 'NR == 1 { print $4 }')" "$work"
		pfx-fmt --format=folded stream >out
		has "$(cat out)" "$three;$work "
		has "$(cat out)" "$one;$work "
		has "$(pfx-fmt --format pprof stream | gzip -d | tr -d '\0')" "$work"
		has "$(pfx-fmt -F ip,sym stream)" '[unknown]'
		lacks "$(pfx-fmt stream)" '[shares'
	done
}

@test "code without CFI is named after its module alone" {
	needs_recording && program shares -fno-asynchronous-unwind-tables -fno-unwind-tables -s
	pfx-record -q -e cpu-clock:u -F 500 ./shares | pfx-symbolize -q >stream
	equal "$(pfx-fmt --format report --no-header stream | awk 'NR == 1 { print $4 }')" '[shares]'
}

@test "pprof gets the program as its first mapping, the labels of -F, and no kernel addresses" {
	needs go
	tool forge | pfx-symbolize -q >stream
	pfx-fmt --format pprof stream >profile
	has "$(pprof -top)" 'File: app'
	has "$(pprof -tags)" thread
	has "$(pprof -raw)" '0x120 M='
	lacks "$(pprof -raw)" 0xffff
	pfx-fmt --format pprof -F -comm,+tid stream >profile
	lacks "$(pprof -tags)" thread
	has "$(pprof -tags)" tid
	needs_root && program counts
	pfx-record -q -g -e cpu-clock -F 5000 ./counts closes 200000 | pfx-symbolize -q | pfx-fmt --format pprof >profile
	has "$(pprof -top)" 'File: counts'
	has "$(pprof -raw)" kernel.kallsyms
	lacks "$(pprof -raw)" 0xffff
}

@test "Go's compiler inlines the call that a profile shows to be hot" {
	PATH=$TESTS/../build/peers/go/bin:$PATH # Debian 12's Go is too old to compile with a profile
	needs go && needs_recording
	[[ $(go tool compile -help 2>&1 || true) == *pgoprofile* ]] || skip "needs Go 1.20 or later"
	cat >main.go <<-'END'
		package main

		var sink uint

		// It is too large to be inlined without a profile, and its call gives it a frame.
		func hot() {
		    for i := uint(0); i < 3e7; i++ {
		        sink += i*i ^ i>>1 ^ i>>2 ^ i>>3 ^ i>>4 ^ i>>5 ^ i>>6 ^ i>>7 ^ i>>8 ^ i>>9
		        sink ^= i*i + i<<1 + i<<2 + i<<3 + i<<4 + i<<5 + i<<6 + i<<7 + i<<8 + i<<9
		        if sink == 1 {
		            println()
		        }
		    }
		}

		func main() {
		    sink = 2
		    hot()
		}
	END
	go build -o app main.go
	pfx-record -q -e cpu-clock:u -F 1000 -g ./app | pfx-symbolize -q --srcline --inline | pfx-fmt -o default.pgo
	lacks "$(go tool compile -m -p main main.go)" 'inlining call to hot'
	has "$(go tool compile -m -p main -pgoprofile default.pgo main.go)" 'inlining call to hot'
}

# bats test_tags=check
@test "distinct stacks are summed and sorted, whatever the size of their ids" { "$BUILD/tests/stacks"; }
