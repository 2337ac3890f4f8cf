/* The language of -e. A dry run opens no event and creates no probe. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = bytes_dup(bytes_of(data, size));

	/* These would only measure clang, or the reading of every tracepoint's format. */
	if (strstr(text, ".c") || strpbrk(text, "*?"))
		return -1;
	pfx_record_main(4, (char *[]){ "record", "--dry-run", "-e", text, NULL });
	return 0;
}
