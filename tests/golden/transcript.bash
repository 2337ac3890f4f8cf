# shellcheck shell=bash
# NAME.txt is what perf 6.12 prints for NAME.data. Each line "$ OPTIONS" in it starts the output of
# `perf script OPTIONS`. To add a case, add such a line and run ./make.

GOLDEN=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# transcript PRINTER NAME: NAME.txt, as by_perf or by_pfx prints it. It writes ./symfs and ./data.
transcript() {
	local options
	install -D "$GOLDEN/app" symfs/tmp/app
	cp "$GOLDEN/$2.data" data
	touch -d @1800000000 data # the header shows this time
	while read -ra options; do
		echo "${options[*]}"
		TZ=UTC LC_ALL=C.UTF-8 "$1" data "${options[@]:1}" || return
	done < <(grep '^\$' "$GOLDEN/$2.txt")
}

# perf would look for the program in the mount namespace of whatever has the recorded pid here.
by_perf() {
	unshare -pf --mount-proc perf-6.12 script --no-inline --symfs symfs \
		--kallsyms "$GOLDEN/kallsyms" -i "$@" 2>/dev/null |
		sed '/^# missing features/s/(null) //g' # for those that this perf was built without
}

by_pfx() {
	local options=(--no-inline --symfs symfs --kallsyms "$GOLDEN/kallsyms")
	[[ $* != *srcline* ]] || options+=(--srcline)
	pfx-symbolize -q "${options[@]}" "$1" | pfx-fmt -q "${@:2}"
}
