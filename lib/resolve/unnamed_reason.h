/* Why an address has no name. */
#pragma once

enum unnamed_reason {
	UNNAMED_STRIPPED, /* its binary is there, without a symbol for it */
	UNNAMED_MISSING,
	UNNAMED_DLL, /* no copy would help, as only ELF files are read */
	UNNAMED_OTHER_BUILD,
	UNNAMED_MAY_HAVE_CHANGED, /* only its times could identify the file, and are too new */
	UNNAMED_UNVERIFIED,	  /* nothing identifies a file from another host */
	UNNAMED_KERNEL_MISSING,
	UNNAMED_KERNEL_HIDDEN,
	UNNAMED_KALLSYMS_INCOMPLETE,
	UNNAMED_JIT_MISSING,
	UNNAMED_JIT_UNTRUSTED,
	UNNAMED_JIT_AMBIGUOUS,
	UNNAMED_JIT_CHANGING,  /* sampled between two reads of its perf map, which gave two names */
	UNNAMED_TRUNCATED_MAP, /* the last line of a perf map may be truncated */
	UNNAMED_KINDS,
};
