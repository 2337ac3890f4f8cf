/* The language of -e, on the machine that `run` makes up. A dry run opens and creates nothing. */
#include <tracefs.h>

#include "fuzz.h"

static void __attribute__((constructor)) use_made_up_machine(void)
{
	setenv("SYSFS_PATH", "machine", true);
	tracefs_set_tracing_dir("machine/tracefs");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = bytes_dup(bytes_of(data, size));

	/* This would only measure clang. */
	if (strstr(text, ".c"))
		return -1;
	pfx_record_main(4, (char *[]){ "record", "--dry-run", "-e", text, NULL });
	return 0;
}
