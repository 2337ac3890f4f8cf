/* What the fuzzers share. `make fuzz` builds and runs them. */
#pragma once

#include <unistd.h>

#include "os/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int pfx_decode_main(int argc, char **argv);
int pfx_fmt_main(int argc, char **argv);
int pfx_record_main(int argc, char **argv);

/* Runs pfx-fmt or pfx-decode on a recording. Its length picks the options. */
static inline void read_recording(struct bytes recording)
{
	static const char *const commands[] = {
		"fmt",
		("fmt --header --show-task-events --show-mmap-events --show-switch-events "
		 "--show-lost-events --show-namespace-events --show-cgroup-events"),
		"fmt --oneline -F+misc,+dsoff,+srcline",
		"fmt -F+addr,+data_src,+weight,+uregs",
		"fmt -Fip,sym,brstack,brstacksym,brstackoff",
		"fmt --format=csv",
		"fmt --format=jsonl -F+addr,+data_src,+uregs,+brstacksym,+tod,+cgroup,+srcline",
		"fmt --format=folded",
		"fmt --format=flamegraph",
		"fmt --format=pprof",
		"fmt --format=firefox",
		"fmt --sort=sym,dso,srcline,comm,cgroup,trace --every=1",
		"fmt --format=jsonl --callers=* --weight=trace.common_pid",
		"fmt --format=annotate",
		"decode",
		"decode --dump",
		"decode --header --evlist -v --stats --buildids",
	};
	AUTO_CLOSE int fd = file_in_memory("recording", recording);
	AUTO_FREE char *line = xasprintf("%s -o/dev/null -i/proc/self/fd/%d",
					 commands[recording.size % COUNT_OF(commands)], fd);
	char *words[16] = {}, *rest = line;
	int count = 0;

	while (rest)
		words[count++] = strsep(&rest, " ");
	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): xasprintf() never fails. */
	(strcmp(line, "fmt") ? pfx_decode_main : pfx_fmt_main)(count, words);
}
