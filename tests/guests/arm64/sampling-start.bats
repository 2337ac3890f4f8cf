# The first moments of a hardware event, whose period starts at 1.
load ../guest

# with_low_limit COMMAND: the kernel accepts a new maximum rate only while it may adjust it itself.
with_low_limit() {
	guest "limit() { cd /proc/sys/kernel; echo 25 >perf_cpu_time_max_percent
			echo \$1 >perf_event_max_sample_rate; echo 0 >perf_cpu_time_max_percent; cd /work; }
		limit 1000; $1; limit 100000"
}

@test "the samples inside exec have the command's name" {
	guest_program chain
	equal "$(guest 'pfx-record -e cycles -F 100 ./chain' | columns comm | sort -u)" chain
}

@test "throttling while the period grows is not reported" {
	guest_program chain
	with_low_limit 'pfx-record -e cycles -F 50 ./chain | pfx-symbolize | pfx-fmt' >out 2>notices
	has "$(<notices)" ' 0 throttled'
	lacks "$(<notices)" 'lower rate'
}

@test "a rate that is too high is still reported" {
	guest_program chain
	with_low_limit 'pfx-record -e cycles -c 100000 ./chain' >raw 2>notices
	has "$(<notices)" 'use a lower rate'
}

@test "a low maximum rate is not mentioned for a tracepoint" {
	with_low_limit 'pfx-record -e sched:sched_process_exec true' >raw 2>notices
	lacks "$(<notices)" 'maximum rate'
}
