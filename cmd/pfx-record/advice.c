#include "advice.h"

#include "cli/options.h"

char *advise_on_perf_option(const char *option)
{
	static const struct option_advice alternatives[] = {
		{ "-u --uid", "-p \"$(pgrep -u USER)\", or -G with the user's cgroup" },
		{ "-r --realtime", "chrt -f PRIORITY pfx-record, or a larger -m" },
		{ "--affinity", "taskset pfx-record" },
		{ "-S --snapshot --aux-sample --kcore",
		  "perf itself for hardware traces, or --overwrite for the latest samples" },
		{ "-n --no-samples", "-e dummy" },
		{ "--group", "-e '{A,B}'" },
		{ "--running-time", "-e '{A,B}:S' to read counters in each sample" },
		{ "--strict-freq", "-F max, or -c" },
		{ "--vmlinux --debuginfod", "pfx-symbolize --vmlinux, or DEBUGINFOD_URLS with it" },
		{ "--tail-synthesize --synth --num-thread-synthesize --mmap-flush --timestamp-boundary",
		  "the same command without it" },
		{ "--switch-output-event", "--switch-output=signal, or snapshot with --control" },
		{ "--clang-path --clang-opt", "the variable CLANG, or compile the program first" },
		{ "--transaction --guest --guest-code", "perf itself, whose file pfx can read" },
		{},
	};

	return options_find_advice(alternatives, option);
}
