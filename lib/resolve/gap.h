/* Why an address has no name. */
#pragma once

enum gap {
	GAP_STRIPPED, /* its binary is there, without a symbol for it */
	GAP_MISSING,
	GAP_OTHER_BUILD,
	GAP_UNVERIFIED,
	GAP_KERNEL_MISSING,
	GAP_KERNEL_HIDDEN,
	GAP_JIT_MISSING,
	GAP_JIT_UNTRUSTED,
	GAP_JIT_AMBIGUOUS,
	GAP_CUT_LINE, /* the last line of a kallsyms file or a JIT map may be cut */
	GAP_KINDS,
};
