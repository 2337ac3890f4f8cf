/* perf's file and pipe formats. */
#include "fuzz.h"
#include "stream/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (stream_has_magic(bytes_of(data, size)))
		return -1;
	read_recording(bytes_of(data, size));
	return 0;
}
