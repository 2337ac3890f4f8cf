# shellcheck shell=bash
# What every test file loads. A test runs in an empty directory, with the built tools on its PATH.
bats_require_minimum_version 1.5.0

TESTS=$BATS_TEST_DIRNAME
PATH=$BUILD/bin:$TESTS/../build/peers/bin:$PATH:$TESTS/../build/peers/go/bin
export PYTHON=/usr/bin/python3 PYTHONDONTWRITEBYTECODE=1 LC_ALL=C.UTF-8 TZ=UTC
export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
# Go builds pprof and its standard library on first use, which takes long.
export GOCACHE=${GOCACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pfx-tests/go-build} GOTOOLCHAIN=local CGO_ENABLED=0
unset XDG_CACHE_HOME DEBUGINFOD_URLS MAKEFLAGS MAKELEVEL

# bats has just started its watchdog for the time limit. If the test ends before that one waits, the
# watchdog's sleep is orphaned, and holds the file's output open for the whole limit.
let_watchdog_settle() {
	[[ ${BATS_TEST_TIMEOUT-} ]] || return 0
	while [[ $(<"/proc/$!/stat") == *') '[RD]' '* ]]; do sleep 0.01; done
}

setup() {
	let_watchdog_settle
	set -o pipefail
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR # for perf's build-id cache
	started=() perf_options=()
	# A sanitizer's finding fails the test, even where a status is lost or 1 is expected.
	export {L,T,UB}SAN_OPTIONS="log_path=$BATS_TEST_TMPDIR.finding"
}

teardown() {
	((${#started[@]} == 0)) || { kill -KILL "${started[@]}" && wait "${started[@]}"; } 2>/dev/null || true
	! grep -hsA25 -E 'ERROR|runtime error|ThreadSanitizer' "$BATS_TEST_TMPDIR".finding.* | grep .
}

# Starts a command that ends with the test at the latest. Its pid is in $!.
background() {
	env --default-signal=INT "$@" 3>&- &
	started+=($!)
}

# Waits up to 20 seconds for a command to succeed.
eventually() {
	for _ in {1..400}; do
		"$@" && return
		sleep 0.05
	done
	false
}

needs() {
	local program
	for program; do command -v "$program" >/dev/null || skip "needs $program"; done
}

needs_recording() {
	perf stat -e cpu-clock:u true &>/dev/null || skip "needs perf, and a kernel that lets it record"
}

needs_root() {
	((EUID == 0)) || skip "needs root"
	needs_recording
}

needs_namespaces() {
	needs_root
	unshare -mupnf --mount-proc true 2>/dev/null || skip "needs to make namespaces"
}

needs_tracefs() {
	needs_root
	[ -d /sys/kernel/tracing/events ] || skip "needs tracefs, mounted"
}

needs_two_cpus() {
	taskset -c 0 taskset -c 1 true || skip "needs CPUs 0 and 1"
}

needs_x86() {
	[ "$(uname -m)" = x86_64 ] || skip "needs x86-64"
}

is_sanitized() {
	[[ $(ldd "$BUILD/bin/pfx-fmt") == *lib[at]san* ]]
}

needs_plain_build() {
	! is_sanitized || skip "the sanitizers get in its way"
}

# The reference is perf 6.12, which tests/bench/get-peers builds into build/peers.
needs_perf() {
	needs perf-6.12
	needs_root
}

# forge_for_perf [OPTION...]: writes ./raw, and keeps perf from giving it this kernel's names.
forge_for_perf() {
	tool forge "$@" >raw
	perf_options=(--kallsyms /dev/null)
}
perf_script() {
	perf-6.12 script "${perf_options[@]}" "$@" 2>/dev/null |
		sed '/^# missing features/s/(null) //g' # for those that this perf was built without
}

# program NAME [FLAG...]: builds tests/programs/NAME.c as ./NAME.
program() {
	gcc -O2 -g -D_GNU_SOURCE -fno-omit-frame-pointer -pthread -o "$1" "$TESTS/programs/$1.c" "${@:2}"
}

# filter NAME [FLAG...]: builds tests/filters/NAME.c as ./NAME.so, against Debian's header.
filter() {
	gcc -O1 -shared -fPIC -o "$1.so" "$TESTS/filters/$1.c" "${@:2}"
}

# The benchmark's C++ program, as ./workload.
workload() {
	local built=${SUITE_TMPDIR:-$BATS_RUN_TMPDIR}/workload
	flock "$built.lock" sh -c '[ -e "$0" ] || g++ -O2 -g -fno-omit-frame-pointer -pthread -o "$0" "$1"' \
		"$built" "$TESTS/bench/workload.cc"
	cp "$built" .
}

tool() {
	"$PYTHON" "$TESTS/tools/$1.py" "${@:2}"
}

same_text() {
	"$PYTHON" "$TESTS/bench/same-text" "$@"
}

# columns FIELDS [FILE]: these fields of each sample, separated by tabs.
columns() {
	pfx-fmt -q --format tsv --no-header -F "$@"
}

# chains FILE [OPTION...]: each sample's call chain, outermost first.
chains() {
	pfx-symbolize -q "$@" | columns callchain
}

equal() {
	[ "$1" = "$2" ] || { printf 'got:      %s\nexpected: %s\n' "$1" "$2" >&2 && false; }
}

# same_as FILE: standard input equals the file. It is not enough that both are blank.
same_as() {
	local expected=$BATS_TEST_TMPDIR.expected
	cat "$1" >"$expected"
	diff "$expected" - && { grep -q '[^[:space:]]' "$expected" || ! echo 'both are blank' >&2; }
}

has() {
	[[ $1 == *"$2"* ]] || { printf 'got:      %s\nexpected: ...%s...\n' "$1" "$2" >&2 && false; }
}

# It is not enough that there is nothing at all.
lacks() {
	[[ $1 && $1 != *"$2"* ]] || { printf 'got:        %.2000s\nunexpected: %s\n' "$1" "$2" >&2 && false; }
}

# refuses STATUS TEXT COMMAND...
refuses() {
	local status=0 message
	message=$("${@:3}" 2>&1 >/dev/null) || status=$?
	has "$message" "$2" && equal "$status" "$1"
}

# all_match SELECTOR PATTERN: some lines match the first, and all of those the second.
all_match() {
	awk -v selector="$1" -v pattern="$2" '
		$0 ~ selector { if ($0 ~ pattern) good++; else if (bad++ < 3) print "wrong: " $0 }
		END { print good + 0 " good, " bad + 0 " wrong"; exit bad || good < 3 }'
}

# The address of a symbol in a program that is linked with -no-pie.
address_of() {
	nm "$1" | awk -v name="$2" '$3 == name { print "0x" $1 }'
}
