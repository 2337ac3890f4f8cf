/* Why an address has no name. */
#pragma once

enum unnamed_reason {
	UNNAMED_STRIPPED, /* its binary is there, without a symbol for it */
	UNNAMED_MISSING,
	UNNAMED_OTHER_BUILD,
	UNNAMED_UNVERIFIED,
	UNNAMED_KERNEL_MISSING,
	UNNAMED_KERNEL_HIDDEN,
	UNNAMED_JIT_MISSING,
	UNNAMED_JIT_UNTRUSTED,
	UNNAMED_JIT_AMBIGUOUS,
	UNNAMED_JIT_CHANGING, /* sampled between two reads of its perf map, which gave two names */
	UNNAMED_CUT_LINE,     /* the last line of a kallsyms file or a JIT map may be cut */
	UNNAMED_KINDS,
};
