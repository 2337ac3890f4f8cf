/* Whether what is on this machine is what was recorded. A name comes from nothing else. */
#pragma once

#include "machine/catalog.h"
#include "symtab/elf.h"

/* Whether it is this machine, not rebooted since, as far as the recording can tell. */
bool host_is_this_boot(const struct host *host);

/* The elf_file_checksum() of a file that has no build id, or 0 if the recording has none. */
uint32_t recorded_checksum(const struct host *host, const struct file_identity *recorded);

enum file_verdict {
	FILE_IS_RECORDED,
	FILE_IS_OTHER,
	FILE_MAY_HAVE_CHANGED, /* its times say that it changed after it was mapped */
	FILE_IS_UNVERIFIED,    /* it was recorded on another host, without a build id or checksum */
	FILE_IS_ASSUMED,       /* the recording has neither a host name nor any identity */
};

enum file_verdict judge_file(const struct host *host, const struct file_identity *recorded,
			     const struct elf_file *file);
