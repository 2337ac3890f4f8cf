# pfx-record at the edges of a command: inside its exec, and when it leaves processes behind.
load helpers

CALLS=syscalls:sys_enter_getppid

# A background job that makes 7 calls once the command has ended and a condition holds.
job() { echo "(while kill -0 \$\$ 2>/dev/null || ! $1; do sleep 0.02; done; exec ./counts calls 7) & exit 3"; }

hits() { columns comm raw | grep -c counts; }

@test "a background job that soon ends is recorded to its end" {
	needs_tracefs && program counts
	run -3 pfx-record -e $CALLS -o raw sh -c "$(job true)"
	equal "$(hits)" 7
	lacks "$output" still
}

@test "a daemon does not keep the recorder waiting, is left running, and is mentioned" {
	needs_recording
	pfx-record -e cpu-clock -o raw sh -c 'setsid sleep 600 >/dev/null 2>&1 3>&- & echo $! >pid' 2>notices
	started+=("$(<pid)")
	has "$(<notices)" 'are still running: to record them for longer, use --duration'
	kill -0 "$(<pid)"
}

@test "--duration follows a daemon until it ends" {
	needs_tracefs && program counts
	status=0
	pfx-record -e $CALLS -o raw --duration 600 sh -c "$(job "grep -q 'still being recorded' notices")" 2>notices || status=$?
	equal "$status $(hits)" '3 7'
}

@test "a notice that cannot be written does not hold up the recording" {
	needs_recording
	# The job outlasts the 2 seconds after which the notice is due, and then takes a new name.
	timeout 60 "$PYTHON" - <<-'END'
		import fcntl, os, subprocess
		notices, full = os.pipe()
		os.write(full, bytes(fcntl.fcntl(full, 1032)))  # F_GETPIPE_SZ
		job = "(sleep 2.5; printf late-%s name >/proc/self/comm; sleep 1) >/dev/null 2>&1 &"
		recorder = subprocess.Popen(
		    ["pfx-record", "-e", "task-clock:u", "--duration", "600", "sh", "-c", job],
		    stdout=subprocess.PIPE, stderr=full)
		stream = b""
		while b"late-name" not in stream:
		    stream += recorder.stdout.read1() or exit("the stream ended")
		os.read(notices, 1 << 20)
		recorder.communicate()
		exit(recorder.returncode)
	END
}

@test "a sample inside the command's exec has its name, and the module of its user frame" {
	needs_tracefs && program counts
	# This tracepoint fires just before the kernel reports the new name.
	pfx-record -q -g -e task:task_rename ./counts calls 0 >raw
	pfx-symbolize -q raw | columns comm,callchain >out
	grep -E $'^counts\t''[_A-Z]*execve;' out
}
