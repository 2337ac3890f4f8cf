# The types of the fields of probes and markers: from debug information, and from terms.
load helpers

typed() { needs_tracefs && gcc -g -o typed "$TESTS/programs/typed.c" "$@"; }
# fields EVENT: the fields in the text of each sample of ./typed.
fields() { pfx-record -q -e "$1" ./typed | pfx-fmt -q -F trace | sed 's/^[^)]*) *//; s/=0x[0-9a-f]*/=POINTER/g'; }
MIXED='arg1=-1 arg2=200 arg3=-5000000000 arg4=POINTER arg5=-4'

@test "debug information gives the number and the types of the fields" {
	typed
	equal "$(fields uprobe:./typed:mixed)" "$MIXED"
	equal "$(fields uretprobe:./typed:mixed)" retval=-4
	equal "$(fields uprobe:./typed:many)" "$(printf 'arg%d=%d ' 1 1 2 2 3 3 4 4 5 5 6 6 7 7 8 8)arg9=-9"
	equal "$(fields uprobe:./typed:nothing,uretprobe:./typed:nothing | wc -lw | xargs)" '2 0'
	# One filter must fit all the functions of a glob.
	equal "$(pfx-record -q -e 'uprobe:./typed:[mn]*[dg]' --filter 'arg2 == 200' ./typed | columns event | head -1)" uprobe:./typed:mixed
}

@test "a separate, compressed debug file does too" {
	typed
	objcopy --only-keep-debug --compress-debug-sections typed typed.debug
	objcopy --strip-all --add-gnu-debuglink=typed.debug typed
	equal "$(fields uprobe:./typed:mixed)" "$MIXED"
}

@test "a 32-bit program's arguments, with and without debug information" {
	needs_x86 && typed -m32 -nostdlib -static -e main
	equal "$(fields uprobe:./typed:mixed)" "$MIXED"
	equal "$(fields uretprobe:./typed:mixed)" retval=-4
	refuses 2 '32-bit program' pfx-record -e uprobe:./typed:mixed/arg4=string/ true
	typed -m32 -nostdlib -static -e main -O2
	equal "$(fields uprobe:./typed:local)" 'arg1=-3 arg2=11'
	typed -m32 -nostdlib -static -e main -g0
	equal "$(fields uprobe:./typed:many/arg9=s32/)" "$(printf 'arg%d=%d ' 1 1 2 2 3 3 4 4 5 5 6 6)arg9=-9"
}

@test "terms give types, strings among them" {
	typed -g0
	has "$(fields uprobe:./typed:mixed/arg1=s32,arg2=s8,arg4=string,name=query/)" 'arg1=-1 arg2=-56 arg3=-5000000000 arg4="select 1"'
	equal "$(fields uretprobe:./typed:mixed/retval=u16/)" retval=65532
	equal "$(pfx-record -q -e uprobe:./typed:mixed/arg4=string/ --filter 'arg4 ~ "sel*"' ./typed | columns trace.arg4)" 'select 1'
	refuses 2 'valid types' pfx-record -e uprobe:./typed:mixed/arg1=text/ true
	refuses 2 "no field 'retval'" pfx-record -e uprobe:./typed:mixed/retval=s32/ true
	refuses 2 "unknown term 'arg13'" pfx-record -e uprobe:./typed:mixed/arg13=s32/ true
}

@test "a marker's string, from a register and from memory" {
	needs_tracefs
	for level in -O0 -O2; do
		gcc $level -o query -xc - <<<'#include <sys/sdt.h>
			int main(int count, char **words) { char *sql = words[1]; DTRACE_PROBE2(db, start, sql, count); }'
		for event in sdt_db:start sdt:./query:db:start; do
			equal "$(pfx-record -e $event/arg1=string/ ./query 'select 1' | columns trace.arg1,trace.arg2 | xargs)" 'select 1 2'
		done
	done
	refuses 2 "no field 'arg3'" pfx-record -e sdt:./query:db:start/arg3=string/ true
}

# Each of these programs passes its marker five times once the file "go" exists.
tickers() {
	gcc -o tick -xc - <<<'#include <sys/sdt.h>
		#include <stdlib.h>
		#include <unistd.h>
		int main(void) {
			mkstemp((char[]){ "/proc/self/cwd/readyXXXXXX" });
			while (access("go", F_OK)) usleep(1000);
			for (int i = 0; i < 5; i++) DTRACE_PROBE1(t, tick, i);
		}'
}
are_ready() { (($(find . -maxdepth 1 -name 'ready*' | wc -l) == $1)); }

# hits_of PROGRAM...: starts them, and prints how many distinct hits came how often.
hits_of() {
	local program pids=()
	for program; do
		background "$program"
		pids+=($!)
	done
	eventually are_ready $#
	background pfx-record -q -e sdt_t:tick -p "$(IFS=, && echo "${pids[*]}")" >raw
	eventually test -s raw
	touch go
	wait $!
	columns pid,trace.arg1 raw | sort | uniq -c | awk '{ print $1 }' | uniq -c | xargs >hits
}

@test "a marker in several processes delivers each hit once" {
	needs_tracefs && tickers
	ln tick link && cp tick copy
	hits_of ./tick ./tick ./link ./copy
	equal "$(<hits)" '20 1'
}

@test "so it does in containers that share an image" {
	needs_tracefs && needs_namespaces && tickers
	mkdir image other one two && mv tick image
	for name in one two; do
		printf '#!/bin/sh\nexec unshare -m sh -c "mount -t overlay -o lowerdir=image:other overlay %s && exec %s/tick"\n' $name $name >$name.sh
	done
	chmod +x {one,two}.sh
	hits_of ./one.sh ./two.sh
	equal "$(<hits)" '10 1'
}

@test "kernel probes work, or the kernel's lack of them is named" {
	needs_tracefs
	if [ -e /sys/kernel/tracing/kprobe_events ]; then
		has "$(pfx-record -e kprobe:do_exit sh -c 'exit 0' | columns event)" kprobe:do_exit
	else
		refuses 1 'without CONFIG_KPROBE_EVENTS' pfx-record -e kprobe:do_exit true
	fi
}
