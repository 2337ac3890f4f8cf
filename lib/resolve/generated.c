#include "resolve/generated.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "machine/locate.h"
#include "os/procfs.h"
#include "resolve/find/identity.h"
#include "symtab/code_details.h"
#include "symtab/demangle_java.h"
#include "symtab/jit.h"

/* The files of a process that still runs grow, and are looked at again this often. */
#define REREAD_INTERVAL (10 * NS_PER_MS)

/* `jcmd PID Compiler.perfmap` is often run just after a recording. */
#define JIT_FILE_GRACE (600 * NS_PER_SECOND)

/* A runtime's threads may write their records a little out of order, but not by this much. */
#define DISORDER_MAX NS_PER_SECOND

/* How many sources may be added before those of ended programs are looked for. */
enum { SPARE_SOURCES = 32 };

struct generated_code {
	struct machine *machine;
	struct report *report;
	bool has_reported_damage;
	struct map sources;  /* by a program's serial, and whether the file is a jitdump */
	size_t sources_kept; /* by the last sweep for programs that have ended */

	/* What the answers of the present revision depend on. */
	struct revision {
		uint64_t number;
		uint64_t machine_changes;
		uint64_t from;	    /* a time in the stream, as is the next */
		uint64_t until;	    /* a queued name is due after this */
		uint64_t next_read; /* the earliest of the sources that were consulted */
	} revision;
};

/* What has been read from the perf map or the jitdump of one program. */
struct jit_source {
	uint32_t host;
	int32_t pid;
	bool is_here;	     /* the recording is of this machine */
	bool has_true_times; /* a jitdump's times are on the recording's clock */
	bool is_untrusted;   /* the file has the wrong owner */
	bool is_finished;    /* it was read to its end after its process had gone */
	bool is_misdated;    /* a record's time was damaged */
	uint64_t not_before; /* on the wall clock: when the program can first have had code */
	struct jit_file *file;
	uint64_t next_read; /* on CLOCK_MONOTONIC_COARSE, once the file has been read to its end */

	struct code_names names; /* as of the latest sample */
	/* Names that have been read but are newer than that. Those before `applied` are spent. */
	VEC(struct code_name *) ahead;
	size_t applied;
	uint64_t last_time; /* of the name that was read last */
};

static void destroy_source(struct jit_source *source)
{
	jit_file_destroy(source->file);
	code_names_release(&source->names);
	for (size_t i = source->applied; i < source->ahead.count; i++)
		free(source->ahead.items[i]);
	vec_release(&source->ahead);
	free(source);
}

struct generated_code *generated_code_create(struct machine *machine, struct report *report)
{
	struct generated_code *code = xcalloc(1, sizeof(*code));

	*code = (struct generated_code){ .machine = machine, .report = report };
	return code;
}

void generated_code_clear(struct generated_code *code)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&code->sources, entry));)
		destroy_source(entry->pointer);
	map_release(&code->sources);
}

void generated_code_destroy(struct generated_code *code)
{
	if (code)
		generated_code_clear(code);
	free(code);
}

/* Drops the sources of programs that have ended. They are read again if a child needs them. */
static void drop_ended_sources(struct generated_code *code)
{
	AUTO(map_release) struct map all = code->sources;

	code->sources = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		struct jit_source *source = entry->pointer;
		const struct process *process =
			machine_find_process(code->machine, source->host, source->pid);

		if (process && process->running_tasks && process->serial == entry->a)
			map_put_pointer(&code->sources, entry->a, entry->b, source);
		else
			destroy_source(source);
	}
	code->sources_kept = code->sources.count;
}

/*
 * Where time runs backwards, either this name is too early, or the last one is too late and would
 * hold up all that follow. Neither is used, and the names that they replace end at once.
 */
static void check_time(struct jit_source *source, struct code_name *entry)
{
	if (entry->time + DISORDER_MAX < source->last_time) {
		source->is_misdated = true;
		entry->name = "";
		if (source->applied < source->ahead.count) {
			vec_last(&source->ahead)->name = "";
			vec_last(&source->ahead)->time = 0;
		}
	}
	source->last_time = entry->time;
}

static void queue_name(void *context, const struct code_name *name)
{
	struct jit_source *source = context;
	struct code_name *entry = code_name_copy(name);

	entry->time = source->has_true_times ? name->time : 0;
	entry->known_by = entry->time ? 0 : NEVER_KNOWN;
	check_time(source, entry);
	vec_push(&source->ahead, entry);
}

/* Applies the queued names up to `time`. Returns whether none is left. */
static bool apply_names(struct jit_source *source, uint64_t time)
{
	for (; source->applied < source->ahead.count; source->applied++) {
		struct code_name *entry = source->ahead.items[source->applied];

		if (entry->time > time)
			return false;
		code_names_add(&source->names, entry);
		free(entry);
	}
	source->ahead.count = source->applied = 0;
	return true;
}

/* A time on the wall clock that is not after this one in the stream. 0 if there is none. */
static uint64_t wall_time_before(const struct host *host, uint64_t time)
{
	if (!time || time == NO_TIME)
		return 0;
	if (host->flags & HOST_WALL_CLOCK)
		return time + host->wall_offset;
	time -= host->time_shift;
	/* perf's own clock counts from about the boot, and drifts. */
	return time < monotonic_now() && host_is_this_boot(host)
		       ? boot_time() + time - time / 1000 - JIT_FILE_GRACE
		       : 0;
}

/* Whether a file belongs to an earlier or a later process with the same pid. */
static bool is_of_other_process(int fd, const struct jit_source *source, const struct host *host)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status))
		return false;
	return (status.stx_mtime.tv_sec + 1) * NS_PER_SECOND + JIT_FILE_LEAD < source->not_before ||
	       (host->ended_by && (status.stx_mask & STATX_BTIME) &&
		status.stx_btime.tv_sec * NS_PER_SECOND > host->ended_by + JIT_FILE_GRACE);
}

/* Samples come in order, so a jitdump is read only as far as the time of the current one. */
static void read_until(struct jit_source *source, const struct host *host, const char *jitdump,
		       uint64_t time)
{
	if (!source->is_here || !apply_names(source, time))
		return;
	uint64_t now = clock_now(CLOCK_MONOTONIC_COARSE); /* This runs for each frame. */

	if (now < source->next_read)
		return;
	bool is_gone = procfs_task_is_gone(source->pid);
	AUTO_CLOSE int fd = jit_file_open(source->pid, host_is_this_boot(host), geteuid(), jitdump);

	source->is_untrusted = fd < 0 && errno == EPERM;
	if (fd >= 0 && !is_of_other_process(fd, source, host))
		while (jit_file_read_block(source->file, fd, queue_name, source))
			if (!apply_names(source, time))
				return;
	source->is_finished = is_gone;
	source->next_read = now + REREAD_INTERVAL;
}

static struct jit_source *source_of(struct generated_code *code, uint32_t host_id,
				    const struct program *program)
{
	const struct host *host = catalog_host(&code->machine->catalog, host_id);
	bool is_dump = program->jitdump;
	struct jit_source *source = map_get_pointer(&code->sources, program->serial, is_dump);

	if (source)
		return source;
	source = xcalloc(1, sizeof(*source));
	*source = (struct jit_source){ .host = host_id,
				       .pid = program->pid,
				       .is_here = host_is_here(host),
				       .has_true_times = host->flags & HOST_MONOTONIC,
				       .not_before = wall_time_before(host, program->memory_since),
				       .file = jit_file_create(is_dump) };
	map_put_pointer(&code->sources, program->serial, is_dump, source);
	return source;
}

static void limit_revision(struct revision *revision, const struct jit_source *source,
			   const struct host *host)
{
	if (source->applied < source->ahead.count)
		revision->until = MIN(revision->until, source->ahead.items[source->applied]->time +
							       host->time_shift - 1);
	else if (source->is_here)
		revision->next_read = MIN(revision->next_read, source->next_read);
}

uint64_t generated_code_revision(struct generated_code *code, uint64_t time)
{
	struct revision *revision = &code->revision;
	uint64_t changes = code->machine->versions + code->machine->exits;

	if (changes != revision->machine_changes || time < revision->from ||
	    time > revision->until || clock_now(CLOCK_MONOTONIC_COARSE) >= revision->next_read)
		*revision = (struct revision){ .number = revision->number + 1,
					       .machine_changes = changes,
					       .until = UINT64_MAX,
					       .next_read = UINT64_MAX };
	revision->from = time;
	return revision->number;
}

/* The name in a program's jitdump or else its map. If it has none, this may set `reason`. */
static const struct code_name *find_in_file(struct generated_code *code, uint32_t host_id,
					    const struct program *program, uint64_t address,
					    uint64_t time, enum unnamed_reason *reason)
{
	const struct host *host = catalog_host(&code->machine->catalog, host_id);
	struct jit_source *source = source_of(code, host_id, program);
	bool is_ambiguous;

	time -= host->time_shift;
	read_until(source, host, program->jitdump, time);
	limit_revision(&code->revision, source, host);
	if (!code->has_reported_damage &&
	    (source->is_misdated || jit_file_is_damaged(source->file, source->is_finished))) {
		jit_report_damage(code->report, program->jitdump);
		code->has_reported_damage = true;
	}
	const struct code_name *name =
		code_names_find(&source->names, address, time, &is_ambiguous);

	if (is_ambiguous)
		*reason = UNNAMED_JIT_AMBIGUOUS;
	else if (source->is_untrusted)
		*reason = UNNAMED_JIT_UNTRUSTED;
	else if (jit_file_is_truncated(source->file))
		*reason = UNNAMED_TRUNCATED_MAP;
	return name;
}

/* A jitdump comes first, since it has times, but it may be damaged, gone or incomplete. */
static const struct code_name *find_in_program(struct generated_code *code, uint32_t host_id,
					       struct program program, uint64_t address,
					       uint64_t time, enum unnamed_reason *reason)
{
	const struct code_name *name = find_in_file(code, host_id, &program, address, time, reason);

	if (name || !TAKE(program.jitdump) || *reason == UNNAMED_JIT_AMBIGUOUS)
		return name;
	return find_in_file(code, host_id, &program, address, time, reason);
}

/*
 * A child's code is named by its own file and by those of its ancestors, back to the one that
 * mapped the memory. Where two of them disagree and have no times, neither can be chosen.
 */
static const struct code_name *find_in_lineage(struct generated_code *code,
					       const struct process *process, pid_t mapper,
					       uint64_t address, uint64_t time,
					       enum unnamed_reason *reason)
{
	struct program program = process_program(process);
	const struct code_name *best = NULL;

	for (size_t next = 0;; next++) {
		const struct code_name *name =
			find_in_program(code, process->host, program, address, time, reason);

		if (name && best && strcmp(name->name, best->name) != 0)
			*reason = UNNAMED_JIT_AMBIGUOUS;
		if (*reason == UNNAMED_JIT_AMBIGUOUS)
			return NULL;
		best = best ?: name;
		if ((name && name->time) || program.pid == mapper ||
		    next == process->code.ancestors.count)
			return best;
		program = process->code.ancestors.items[next].program;
		time = process->code.ancestors.items[next].forked_at;
	}
}

static const struct code_name *find_in_files(struct generated_code *code, const struct site *site,
					     uint64_t time, enum unnamed_reason *reason)
{
	const struct module *module = site_module(&code->machine->catalog, site);
	const struct process *process =
		machine_find_process(code->machine, module->host, (int32_t)module->base);

	*reason = site->flags & SITE_AMBIGUOUS ? UNNAMED_JIT_CHANGING : UNNAMED_JIT_MISSING;
	if (!process || (site->flags & SITE_AMBIGUOUS))
		return NULL;
	if (code->sources.count > 2 * code->sources_kept + SPARE_SOURCES)
		drop_ended_sources(code);
	return find_in_lineage(code, process, perf_map_pid(module->path),
			       site->offset - site_step_back(site), time, reason);
}

static bool is_spelling_of(const char *text, const struct code_name *name)
{
	AUTO(buffer_release) struct buffer java = {};

	return !strcmp(text, name->name) ||
	       (demangle_java(name->name, &java) && !strcmp(text, buffer_string(&java)));
}

/* For a site that the recording itself has named: that name, while it is current. */
static const struct code_name *find_in_recording(const struct generated_code *code,
						 const struct site *site)
{
	const struct catalog *catalog = &code->machine->catalog;
	const struct module *module = site_module(catalog, site);
	const struct process *process =
		machine_find_process(code->machine, module->host, (int32_t)module->base);
	const struct code_name *name =
		process ? code_names_find(&process->code.names, site->offset - site_step_back(site),
					  process->code.read_at, NULL)
			: NULL;

	return name && name->start == site_symbol(catalog, site)->start &&
			       is_spelling_of(site_name(catalog, site), name)
		       ? name
		       : NULL;
}

const struct code_name *generated_code_describe(struct generated_code *code, struct site *site,
						uint64_t time, enum unnamed_reason *reason)
{
	struct catalog *catalog = &code->machine->catalog;
	const struct code_name *name = site->symbol ? find_in_recording(code, site)
						    : find_in_files(code, site, time, reason);

	if (!name)
		return NULL;
	site->symbol = site->symbol ?: machine_add_code_name(code->machine, name, 0);
	if (!(site->flags & SITE_LINED))
		return name;
	struct code_line line =
		code_details_line(name->details, site->offset - site_step_back(site) - name->start);

	if (line.path)
		site->line = (struct source_line){ .file = catalog_add_string(catalog, line.path),
						   .number = line.number };
	return name;
}
