#include "jit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return parse_jit_file(true, data, size);
}
