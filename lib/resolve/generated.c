#include "resolve/generated.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "resolve/find/identity.h"
#include "symtab/jit.h"

/* The files of a process that still runs grow, and are looked at again this often. */
#define REREAD_INTERVAL (10 * NS_PER_MS)

/* `jcmd PID Compiler.perfmap` is often run just after a recording. */
#define JIT_FILE_GRACE (600 * NS_PER_SECOND)

struct jit_process {
	uint64_t serial;
	bool is_here, has_true_times, is_untrusted;
	struct jit_file file;
	struct code_names names;
	uint64_t next_read;
};

static void destroy_process(struct jit_process *jit)
{
	if (!jit)
		return;
	jit_file_release(&jit->file);
	code_names_release(&jit->names);
	free(jit);
}

void generated_code_release(struct generated_code *code)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&code->processes, entry));)
		destroy_process(entry->pointer);
	map_release(&code->processes);
}

static void add_name(void *context, const struct code_name *name)
{
	struct jit_process *jit = context;
	struct code_name entry = *name;

	if (!jit->has_true_times)
		entry.time = 0;
	code_names_add(&jit->names, &entry);
}

/* A file that was made long after the recording is of a later process with the same pid. */
static bool is_too_new(int fd, const struct host *host)
{
	struct statx status;

	return host->ended_by && !statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) &&
	       (status.stx_mask & STATX_BTIME) &&
	       status.stx_btime.tv_sec * NS_PER_SECOND > host->ended_by + JIT_FILE_GRACE;
}

static void read_more(struct jit_process *jit, const struct host *host,
		      const struct process *process)
{
	uint64_t now = monotonic_now();

	if (!jit->is_here || now < jit->next_read)
		return;
	jit->next_read = now + REREAD_INTERVAL;
	AUTO_CLOSE int fd = jit_file_open(process->pid, host_is_this_boot(host), geteuid(),
					  jit->file.is_dump ? process->jitdump : NULL);

	jit->is_untrusted = fd < 0 && errno == EPERM;
	if (fd >= 0 && !is_too_new(fd, host))
		jit_file_read(&jit->file, fd, add_name, jit);
}

static struct jit_process *jit_of(struct generated_code *code, const struct host *host,
				  const struct process *process)
{
	struct jit_process *jit = map_get_pointer(&code->processes, process->host, process->pid);

	if (jit && jit->serial == process->serial && jit->file.is_dump == !!process->jitdump)
		return jit;
	destroy_process(jit);
	jit = xcalloc(1, sizeof(*jit));
	*jit = (struct jit_process){ .serial = process->serial,
				     .is_here = host_is_here(host),
				     .has_true_times = host->flags & HOST_MONOTONIC,
				     .file.is_dump = process->jitdump };
	map_put_pointer(&code->processes, process->host, process->pid, jit);
	return jit;
}

const struct code_name *generated_code_find(struct generated_code *code,
					    const struct module *module, uint64_t address,
					    uint64_t time, enum unnamed_reason *reason)
{
	const struct host *host = catalog_host(&code->machine->catalog, module->host);
	const struct process *process =
		machine_find_process(code->machine, module->host, (int32_t)module->base);
	bool is_ambiguous;

	*reason = UNNAMED_JIT_MISSING;
	if (!process)
		return NULL;
	struct jit_process *jit = jit_of(code, host, process);

	read_more(jit, host, process);
	const struct code_name *name =
		code_names_find(&jit->names, address, time - host->time_shift, &is_ambiguous);

	if (!jit->file.is_dump && jit->file.unread.size)
		*reason = UNNAMED_CUT_LINE;
	if (is_ambiguous || jit->is_untrusted)
		*reason = is_ambiguous ? UNNAMED_JIT_AMBIGUOUS : UNNAMED_JIT_UNTRUSTED;
	return name;
}
