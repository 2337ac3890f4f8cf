# shellcheck shell=bash
# What a test file for a guest loads. Its tests run on the host with all of helpers.bash, and send
# commands to one guest, which boots before the first of them. $GUEST is arm64 or x86.
#
#	guest_program chain
#	guest 'pfx-record -g ./chain | pfx-symbolize' | columns callchain
#
# The guest has busybox, no network, and an account named "user". To boot it with other options of
# qemu or the kernel, define setup_file() { KERNEL_OPTIONS=maxcpus=2 boot -smp 4; }.
load "${BASH_SOURCE[0]%/*}/../helpers"
TESTS=${BASH_SOURCE[0]%/*}/..
IMAGE=$BUILD/guests/${GUEST:?run this file through tests/guests/run}

# shellcheck disable=SC2120 # the options come from the test files
boot() {
	local qemu console seconds at=$BATS_FILE_TMPDIR
	if [ "$GUEST" = arm64 ]; then
		qemu=(qemu-system-aarch64 -M 'virt,gic-version=3' -cpu 'max,pauth-impdef=on') console=ttyAMA0
	else
		qemu=(qemu-system-x86_64 -cpu Nehalem) console=ttyS0
	fi
	mkfifo "$at"/port.{in,out}
	# Now and then an emulated kernel hangs while it boots, before any of pfx has run.
	for seconds in 45 90 180; do
		"${qemu[@]}" -accel tcg -smp 2 -m 1G -nodefaults -nic none -display none -no-reboot \
			-kernel "$IMAGE/kernel" -initrd "$IMAGE/initrd" -serial "file:$at/console" \
			-append "console=$console quiet panic=-1 cryptomgr.notests ${KERNEL_OPTIONS-}" \
			-device virtio-serial-pci -chardev "pipe,id=port,path=$at/port" -device virtserialport,chardev=port \
			"$@" </dev/null &>"$at/qemu" 3>&- &
		export QEMU_PID=$!
		if read -rt $seconds <>"$at/port.out"; then return; fi
		kill -KILL "$QEMU_PID" || true
		wait "$QEMU_PID" || true
	done
	tail -n 20 "$at"/{qemu,console} >&2 && false
}

setup_file() {
	boot
}

teardown_file() {
	kill "$QEMU_PID"
}

# guest_call COMMAND [FILE...]: copies the files into the guest's /work, and runs the command there.
guest_call() {
	local call port size
	kill -0 "$QEMU_PID" || return
	call=$(mktemp -d -p "$BATS_FILE_TMPDIR")
	printf '%s\n' "$1" >"$call/command"
	tar -chf "$call/request" --owner=0 --group=0 "${@:2}" -C "$call" command
	exec {port}<>"$BATS_FILE_TMPDIR/port.out"
	flock "$port" # two stages of one pipeline may both call the guest
	{ stat -c %s "$call/request" && cat "$call/request"; } 1<>"$BATS_FILE_TMPDIR/port.in"
	if ! read -rt 180 -u "$port" size; then
		echo "the guest did not answer" >&2
		tail -n 20 "$BATS_FILE_TMPDIR"/{qemu,console} >&2
		kill "$QEMU_PID" # a late reply would be taken for that of the next call
		return 1
	fi
	head -c "$size" <&"$port" | tar -xmC "$call"
	exec {port}<&-
	cat "$call/stderr" >&2
	cat "$call/stdout"
	return "$(<"$call/status")"
}

# guest COMMAND: runs a line of shell as root, with -e and pipefail, and passes on its output and status.
guest() {
	guest_call "$1"
}

guest_as_user() {
	guest "su user -c 'sh -e -o pipefail' <<'END'"$'\n'"$1"$'\nEND'
}

guest_copy() {
	guest_call : "$@"
}

# guest_cc NAME ARGUMENT...: compiles ./NAME for the guest, and copies it there.
guest_cc() {
	if [ "$GUEST" = arm64 ]; then # the host's headers come last, for <sys/sdt.h>
		aarch64-linux-gnu-gcc -idirafter /usr/include -idirafter "/usr/include/$(gcc -print-multiarch)" -O2 -g -o "$@"
	else
		gcc -static -O2 -g -o "$@"
	fi
	guest_copy "$1"
}

# guest_program NAME [FLAG...]: does so with tests/programs/NAME.c, with frame pointers.
# A guest's clock runs on while the host does other work, so programs spin for longer there.
guest_program() {
	guest_cc "$1" -D_GNU_SOURCE -DSPIN_MS=400 -fno-omit-frame-pointer -pthread "$TESTS/programs/$1.c" "${@:2}"
}

# guest_module NAME: copies one of the kernel's modules to where Debian has it, and loads it.
guest_module() {
	local path
	path=$(cd "$IMAGE/debian" && find lib/modules/ -name "$1.ko")
	cp "$IMAGE/debian/$path" .
	guest_call "mkdir -p /${path%/*}; mv $1.ko /$path; insmod /$path" "$1.ko"
}
