/* What the command line says about how to record, and the parsers of its harder values. */
#pragma once

#include "cli/options.h"

enum chain_method { CHAIN_NONE, CHAIN_FRAME_POINTERS, CHAIN_DWARF, CHAIN_LBR };

struct chain_choice {
	enum chain_method method;
	uint32_t dump_size, max_frames;
};

enum {
	USUAL_FREQUENCY = 4000,
	/* The kernel's limit. See PERFORMANCE.md: large C++ and Rust programs need all of it. */
	USUAL_DUMP_SIZE = 65528,
	/* With frame pointers, a dump of this size shows the callers of functions without one. */
	LEAF_DUMP_SIZE = 256,
};

/* A -e, and the options that bind to it. */
struct event_request {
	const char *text;
	string_vec filters;
};

/* When a new file is begun. Each number is 0 unless it was given. */
struct switching {
	bool on_signal;
	uint64_t interval, size; /* in nanoseconds and bytes */
	uint32_t max_files;
};

/* The delay of -D -1: until --control says to enable. */
#define ENDLESS_DELAY UINT64_MAX

#define USUAL_CACHE_SIZE (4096 * MIB)

struct settings {
	VEC(struct event_request) events;
	bool excludes_pfx, off_cpu;

	string_vec command; /* followed by NULL, unless it is empty */
	u32_vec pids, tids, cpus;
	string_vec cgroups; /* owned */
	bool all_cpus, no_inherit;
	bool children; /* of `pids`: their descendants are recorded too */

	uint64_t frequency, period; /* 0 unless given */
	struct chain_choice chain;
	bool keeps_stacks;
	bool jit;	      /* runtimes are made to name their code */
	uint64_t sample_type; /* that options add to every event */
	uint64_t branch_type, user_registers, interrupt_registers;
	bool all_user, all_kernel, user_chains, kernel_chains;
	bool switches, namespaces;
	clockid_t clock;

	uint64_t ring_size; /* 0 unless given */
	bool overwrites;
	uint64_t delay, duration; /* in nanoseconds; 0 for none */
	const char *control;	  /* the value of --control, or NULL */

	const char *output_path;
	int compression_level; /* 0 for none */
	uint64_t max_size;     /* of a file, at which the recording ends; 0 for none */
	bool stamps_file;      /* --timestamp-filename */
	struct switching switching;
	bool keeps_no_binaries;
	uint64_t cache_size; /* the most that the kept binaries may take */
};

void settings_release(struct settings *settings);

/* Whether whole CPUs are recorded, and not tasks. */
static inline bool settings_target_cpus(const struct settings *settings)
{
	return !settings->pids.count && !settings->tids.count &&
	       (settings->all_cpus || settings->cpus.count || settings->cgroups.count);
}

static inline bool settings_attach(const struct settings *settings)
{
	return settings->pids.count || settings->tids.count;
}

/* Whether what is recorded is the command, and not merely what happens while it runs. */
static inline bool settings_target_command(const struct settings *settings)
{
	return !settings_attach(settings) && !settings_target_cpus(settings);
}

/* Whether --jit changes the command's environment. With -p, the command is only a timer. */
static inline bool settings_prepare_runtimes(const struct settings *settings)
{
	return settings->jit && settings->command.count && !settings_attach(settings);
}

static inline bool settings_switch_output(const struct settings *settings)
{
	return settings->switching.on_signal || settings->switching.interval ||
	       settings->switching.size;
}

/* Whether a file is renamed when it is whole. */
static inline bool settings_stamp_files(const struct settings *settings)
{
	return settings->stamps_file || settings_switch_output(settings);
}

/* The registers that this machine lets a sample have. */
uint64_t all_registers(void);
/* The value of a file in /proc/sys/kernel. */
long long kernel_setting(const char *name, long long otherwise);

option_parser parse_chain;     /* into a struct chain_choice */
option_parser parse_switching; /* into a struct switching */
option_parser parse_clock;     /* into a clockid_t */
option_parser parse_level;     /* into an int */
/* The target of these is a uint64_t. */
option_parser parse_branch_type, parse_registers, parse_frequency, parse_period, parse_ring_size,
	parse_delay, parse_duration, parse_size;

/* A size for a stack dump, rounded up as the kernel needs it. */
MUST_CHECK struct error *check_dump_size(uint64_t size, uint32_t *result);
