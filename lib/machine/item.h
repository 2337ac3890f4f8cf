/*
 * What flows through a tool: samples, and everything that happens between them. An item and all
 * that it points to last until the next one is read.
 */
#pragma once

#include "machine/catalog.h"

/*
 * The numbers are those of pfx-stream(5). Each kind lists the fields that it uses. A stream from a
 * later release may bring higher numbers, which stages ignore and pass on.
 */
enum sideband_kind {
	SIDEBAND_MAP = 1,      /* pid, tid, address, size, offset, name, mapping */
	SIDEBAND_COMM,	       /* pid, tid, name */
	SIDEBAND_FORK,	       /* pid, tid; other_pid and other_tid are the parent's */
	SIDEBAND_EXIT,	       /* likewise */
	SIDEBAND_SWITCH,       /* none */
	SIDEBAND_SWITCH_CPU,   /* other_pid and other_tid are the task on the other side */
	SIDEBAND_LOST,	       /* size is the number of records */
	SIDEBAND_LOST_SAMPLES, /* likewise; it may count the same ones again */
	SIDEBAND_THROTTLE,     /* address and offset are the event's id and stream id */
	SIDEBAND_UNTHROTTLE,   /* likewise */
	SIDEBAND_NAMESPACES,   /* pid, tid; data holds a device and an inode for each */
	SIDEBAND_CGROUP,       /* address is its id; name */
	SIDEBAND_KERNEL_CODE,  /* address, size, name; offset is 1 if the code is going away */
	SIDEBAND_JIT_NAME,     /* pid, address, size, name, data; it appeared within `offset` */
	SIDEBAND_JIT_READ,     /* pid: its names that were to appear by this time have appeared */
	SIDEBAND_OVERFLOW,     /* none: mappings may have been lost from this time on */
	SIDEBAND_KINDS,
};

/*
 * A flag in the `misc` of a SIDEBAND_LOST. It says that the recorder writes a SIDEBAND_OVERFLOW
 * whenever mappings may have been lost, so this record alone is no reason to distrust them.
 */
enum { SIDEBAND_MISC_LOSS_HANDLED = 1 << 12 };

/* A record of what a machine did. It is complete in itself, but for `event` and `thread`. */
struct sideband {
	uint16_t kind, misc;
	uint32_t event, thread; /* the ids of the event and the thread that wrote it */
	int32_t cpu;
	uint64_t time;

	int32_t pid, tid, other_pid, other_tid;
	uint64_t address, size, offset;
	const char *name;
	struct bytes data;
	struct bytes unknown_fields; /* that followed the known ones in a stream, to pass on */

	struct {
		uint32_t protection, flags; /* as for mmap(2) */
		uint8_t version;	    /* 1 or 2, for perf's MMAP and MMAP2 */
		struct file_identity identity;
		const char *listed_name; /* a kernel's or module's path in perf's table, or "" */
	} mapping;
};

enum item_kind {
	ITEM_SAMPLE,
	ITEM_SIDEBAND,
	ITEM_HOST,	/* the catalog's entry `id` is new, or has changed */
	ITEM_EVENT,	/* likewise */
	ITEM_TEXT,	/* that a filter printed */
	ITEM_WATERMARK, /* nothing earlier than `time` will follow */
	ITEM_RESET,	/* the catalog will be reset before the next item, and its ids change */
	ITEM_IDLE,	/* the input has nothing more for now: pass on what is held */
	ITEM_END,	/* nothing follows */
};

struct item {
	enum item_kind kind;
	union {
		struct sample *sample; /* a stage may change it before passing it on */
		struct sideband *sideband;
		uint32_t id;
		struct bytes text;
		uint64_t time;
	};
};
