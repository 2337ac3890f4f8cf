#include "open_calls.h"

#include <sys/queue.h>

enum {
	OPEN_BYTES_MAX = 256 * MIB, /* of the entries' samples */
	CALL_OVERHEAD = 512,	    /* what a call costs besides the parts of its sample */
	TRAMPOLINES_MAX = 64,	    /* the kernel's limit on a thread's pending uretprobes */
	IDLE_CALLERS_KEPT = 4096,
};

struct open_call {
	struct call call;
	struct caller *caller;
	TAILQ_ENTRY(open_call) by_age, in_caller;
	size_t bytes;
	enum call_kind kind;
	bool has_frame;
	bool awaits_raw_entry; /* it came from syscalls:*, and raw_syscalls may repeat it */
	struct frame_key {
		uint64_t stack, owner;
	} frame;
};

TAILQ_HEAD(call_list, open_call);

/* A thread that has entered a call. */
struct caller {
	uint32_t host;
	int32_t pid;
	struct open_call *syscall;  /* or NULL */
	struct call_list functions; /* the latest comes first */
	unsigned frameless;	    /* how many of those have no stack pointer */
	bool is_too_deep;	    /* its user functions without one cannot be paired any more */
	struct syscall_abi abi;
	uint64_t abi_version; /* of the process when `abi` was found, plus one */
};

struct open_calls {
	const struct call_events *events;
	struct machine *machine;
	struct call_abandoner abandoner;
	struct syscall_names names;

	struct call_list all; /* the oldest comes first */
	size_t bytes;
	struct map frames;    /* by frame_key: an open_call */
	struct map callers;   /* by host and tid */
	size_t callers_kept;  /* by the last sweep for idle ones */
	bool has_thread_exec; /* some thread other than a process's first has called execve */
};

struct open_calls *open_calls_create(const struct call_events *events, struct machine *machine,
				     struct call_abandoner abandoner)
{
	struct open_calls *calls = xcalloc(1, sizeof(*calls));

	*calls =
		(struct open_calls){ .events = events, .machine = machine, .abandoner = abandoner };
	TAILQ_INIT(&calls->all);
	return calls;
}

void open_calls_destroy(struct open_calls *calls)
{
	if (!calls)
		return;
	for (struct open_call *call = TAILQ_FIRST(&calls->all), *next; call; call = next) {
		next = TAILQ_NEXT(call, by_age);
		free(call);
	}
	for (struct map_entry *entry = NULL; (entry = map_next(&calls->callers, entry));)
		free(entry->pointer);
	map_release(&calls->callers);
	map_release(&calls->frames);
	syscall_names_release(&calls->names);
	free(calls);
}

static struct call remove_call(struct open_calls *calls, struct open_call *call)
{
	struct call removed = call->call;

	TAILQ_REMOVE(&calls->all, call, by_age);
	calls->bytes -= call->bytes;
	if (call->kind == CALL_SYSCALL) {
		call->caller->syscall = NULL;
	} else {
		TAILQ_REMOVE(&call->caller->functions, call, in_caller);
		call->caller->frameless -= !call->has_frame;
	}
	if (call->has_frame)
		map_remove(&calls->frames, call->frame.stack, call->frame.owner);
	free(call);
	return removed;
}

/* Accepts NULL. */
static void abandon(struct open_calls *calls, struct open_call *call, enum abandon_reason reason)
{
	if (!call)
		return;
	struct call removed = remove_call(calls, call);

	calls->abandoner.abandon(calls->abandoner.context, &removed, reason);
}

void open_calls_abandon(struct open_calls *calls, uint32_t host, enum abandon_reason reason)
{
	for (struct open_call *call = TAILQ_FIRST(&calls->all), *next; call; call = next) {
		next = TAILQ_NEXT(call, by_age);
		if (!host || call->caller->host == host)
			abandon(calls, call, reason);
	}
}

/* `kinds` has a bit for each enum call_kind. */
static void abandon_functions(struct open_calls *calls, struct caller *caller, unsigned kinds,
			      enum abandon_reason reason)
{
	for (struct open_call *call = TAILQ_FIRST(&caller->functions), *next; call; call = next) {
		next = TAILQ_NEXT(call, in_caller);
		if (kinds >> call->kind & 1)
			abandon(calls, call, reason);
	}
}

/* Threads whose end was not recorded would pile up. */
static void forget_idle_callers(struct open_calls *calls)
{
	AUTO(map_release) struct map all = calls->callers;

	calls->callers = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		struct caller *caller = entry->pointer;

		if (caller->syscall || !TAILQ_EMPTY(&caller->functions) || caller->is_too_deep)
			map_put_pointer(&calls->callers, entry->a, entry->b, caller);
		else
			free(caller);
	}
	calls->callers_kept = calls->callers.count;
}

/* The idle tasks of all CPUs have the tid 0, and a task that is being torn down may have -1. */
static int64_t caller_key(const struct thread *thread, const struct sample *sample)
{
	return thread->tid > 0 ? thread->tid : -2 - (int64_t)sample->cpu;
}

static struct caller *find_caller(const struct open_calls *calls, uint32_t host, int64_t key)
{
	return map_get_pointer(&calls->callers, host, key);
}

static struct caller *add_caller(struct open_calls *calls, uint32_t host, int64_t key, int32_t pid)
{
	struct caller *caller = find_caller(calls, host, key);

	if (LIKELY(caller))
		return caller;
	if (calls->callers.count > 2 * calls->callers_kept + IDLE_CALLERS_KEPT)
		forget_idle_callers(calls);
	caller = xcalloc(1, sizeof(*caller));
	*caller = (struct caller){ .host = host, .pid = pid };
	TAILQ_INIT(&caller->functions);
	map_put_pointer(&calls->callers, host, key, caller);
	return caller;
}

static struct open_call *add_call(struct open_calls *calls, struct caller *caller,
				  enum call_kind kind, const struct sample *entry)
{
	struct open_call *call = xreallocarray(NULL, 1, sizeof(*call));

	*call = (struct open_call){
		.call = { .event = entry->event, .cpu = entry->cpu, .time = entry->time },
		.caller = caller,
		.kind = kind,
		.bytes = CALL_OVERHEAD,
	};
	sample_each_part(part, entry, ALL_PARTS)
		call->bytes += entry->parts[part].size;
	while (calls->bytes + call->bytes > OPEN_BYTES_MAX && calls->bytes)
		abandon(calls, TAILQ_FIRST(&calls->all), ABANDONED_NO_RETURN);
	calls->bytes += call->bytes;
	TAILQ_INSERT_TAIL(&calls->all, call, by_age);
	if (kind == CALL_SYSCALL)
		caller->syscall = call;
	else
		TAILQ_INSERT_HEAD(&caller->functions, call, in_caller);
	return call;
}

/* 0 if the event lacks the field. */
static uint64_t value_of(const struct trace_field *field, const struct sample *sample)
{
	uint64_t value = 0;

	if (field)
		trace_number(field, sample_bytes(sample, PART_PAYLOAD), &value);
	return value;
}

static struct syscall_abi abi_of(struct open_calls *calls, struct caller *caller,
				 const struct sample *entry)
{
	const struct process *process = machine_process_of(calls->machine, entry->thread);

	if (UNLIKELY(caller->abi_version != process->version + 1)) {
		caller->abi = syscall_abi_of(sample_host(&calls->machine->catalog, entry), process);
		caller->abi_version = process->version + 1;
	}
	return caller->abi;
}

static bool is_exec(const struct call *call)
{
	return call->name && starts_with(call->name, "execve");
}

static bool is_sigreturn(const struct call *call)
{
	return call->name && ends_with(call->name, "sigreturn");
}

/* If both raw_syscalls and syscalls:* record a call, the second is used, as it has types. */
static struct call *enter_syscall(struct open_calls *calls, struct caller *caller,
				  const struct call_event *event, const struct sample *entry)
{
	int64_t number = (int64_t)value_of(event->number, entry);
	struct open_call *call = caller->syscall;
	bool is_repeated = call && call->call.number == number;

	if (is_repeated && call->awaits_raw_entry && !event->syscall) {
		call->awaits_raw_entry = false;
		return NULL;
	}
	bool follows_raw_entry =
		is_repeated && !call_events_get(calls->events, call->call.event)->syscall;
	struct syscall_abi abi = abi_of(calls, caller, entry);
	const char *name = syscall_name(&calls->names, abi, number);

	abandon(calls, call, ABANDONED_UNSEEN);
	if (name && name[0] == 'e' && (!strcmp(name, "exit") || !strcmp(name, "exit_group")))
		return NULL;
	call = add_call(calls, caller, CALL_SYSCALL, entry);
	call->awaits_raw_entry = event->syscall && !follows_raw_entry;
	call->call.number = number;
	call->call.abi = abi;
	call->call.name = name;
	if (caller->pid != sample_thread(&calls->machine->catalog, entry)->tid)
		calls->has_thread_exec |= is_exec(&call->call);
	return &call->call;
}

/* sigreturn makes the kernel forget the number, and exec gives it that of the new program's ABI. */
static struct open_call *find_syscall(const struct caller *caller, const struct call_event *event,
				      const struct sample *exit)
{
	int64_t number = (int64_t)value_of(event->number, exit);
	struct open_call *call = caller->syscall;

	if (LIKELY(!call || call->call.number == number))
		return call;
	bool is_renumbered =
		number == -1 ? is_sigreturn(&call->call)
			     : is_exec(&call->call) && !value_of(event->results.items[0], exit);

	return is_renumbered ? call : NULL;
}

/* A goroutine's stack moves, but its frames keep their distance from the top. */
static struct frame_key frame_of(const struct call_event *event, const struct thread *thread,
				 const struct sample *sample)
{
	uint64_t pointer = value_of(event->stack_pointer, sample) - event->popped;
	uint64_t depth = event->goroutine ? value_of(event->stack_top, sample) - pointer : 0;
	uint32_t pid = event->kind == CALL_USER_FUNCTION ? thread->pid : 0;

	return (struct frame_key){
		.stack = event->goroutine ? value_of(event->goroutine, sample) : pointer,
		.owner =
			hash_pair((uint64_t)event->function << 32 | pid, depth << 16 | event->host),
	};
}

static struct call *enter_frame(struct open_calls *calls, struct caller *caller,
				enum call_kind kind, struct frame_key frame,
				const struct sample *entry)
{
	abandon(calls, map_get_pointer(&calls->frames, frame.stack, frame.owner),
		ABANDONED_NO_RETURN);
	struct open_call *call = add_call(calls, caller, kind, entry);

	call->has_frame = true;
	call->frame = frame;
	map_put_pointer(&calls->frames, frame.stack, frame.owner, call);
	return &call->call;
}

static struct call *enter_frameless(struct open_calls *calls, struct caller *caller,
				    enum call_kind kind, const struct sample *entry)
{
	if (caller->frameless == TRAMPOLINES_MAX) {
		abandon_functions(calls, caller, 1 << kind, ABANDONED_TOO_DEEP);
		caller->is_too_deep |= kind == CALL_USER_FUNCTION;
	}
	if (caller->is_too_deep && kind == CALL_USER_FUNCTION)
		return NULL;
	caller->frameless++;
	return &add_call(calls, caller, kind, entry)->call;
}

struct call *open_calls_enter(struct open_calls *calls, const struct sample *entry)
{
	const struct call_event *event = call_events_get(calls->events, entry->event);
	const struct thread *thread = sample_thread(&calls->machine->catalog, entry);
	struct caller *caller =
		add_caller(calls, event->host, caller_key(thread, entry), thread->pid);

	if (event->kind == CALL_SYSCALL)
		return enter_syscall(calls, caller, event, entry);
	if (event->stack_pointer)
		return enter_frame(calls, caller, event->kind, frame_of(event, thread, entry),
				   entry);
	return enter_frameless(calls, caller, event->kind, entry);
}

static bool is_ended_by(const struct open_calls *calls, const struct open_call *call,
			const struct call_event *exit)
{
	return call_events_match(call_events_get(calls->events, call->call.event), exit);
}

/* The calls that were entered after the one that is found have been left by other means. */
static struct open_call *find_frameless(struct open_calls *calls, struct caller *caller,
					const struct call_event *event)
{
	struct open_call *found = caller->frameless ? TAILQ_FIRST(&caller->functions) : NULL;

	while (found && (found->has_frame || !is_ended_by(calls, found, event)))
		found = TAILQ_NEXT(found, in_caller);
	while (found && TAILQ_FIRST(&caller->functions) != found)
		abandon(calls, TAILQ_FIRST(&caller->functions), ABANDONED_NO_RETURN);
	return found;
}

bool open_calls_leave(struct open_calls *calls, const struct sample *exit, struct call *ended)
{
	const struct call_event *event = call_events_get(calls->events, exit->event);
	const struct thread *thread = sample_thread(&calls->machine->catalog, exit);
	struct caller *caller = find_caller(calls, event->host, caller_key(thread, exit));
	struct open_call *call = NULL;

	if (event->stack_pointer) {
		struct frame_key frame = frame_of(event, thread, exit);

		call = map_get_pointer(&calls->frames, frame.stack, frame.owner);
		call = call && is_ended_by(calls, call, event) ? call : NULL;
	} else if (caller) {
		call = event->kind == CALL_SYSCALL ? find_syscall(caller, event, exit)
						   : find_frameless(calls, caller, event);
	}
	if (call)
		*ended = remove_call(calls, call);
	return call;
}

static void end_thread(struct open_calls *calls, uint32_t host, int32_t tid)
{
	struct caller *caller = find_caller(calls, host, tid);

	if (!caller)
		return;
	abandon(calls, caller->syscall, ABANDONED_UNSEEN);
	abandon_functions(calls, caller, ~0U, ABANDONED_NO_RETURN);
	map_remove(&calls->callers, host, tid);
	free(caller);
}

/* A thread that calls execve takes over the tid of its process's first thread, which has ended. */
static void follow_exec(struct open_calls *calls, uint32_t host, int32_t pid)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&calls->callers, entry));) {
		struct caller *caller = entry->pointer;

		if (caller->host != host || caller->pid != pid || !caller->syscall ||
		    !is_exec(&caller->syscall->call))
			continue;
		map_remove(&calls->callers, entry->a, entry->b);
		end_thread(calls, host, pid);
		map_put_pointer(&calls->callers, host, pid, caller);
		return;
	}
}

static void start_program(struct open_calls *calls, uint32_t host, int32_t pid)
{
	struct caller *caller = find_caller(calls, host, pid);

	if (calls->has_thread_exec && !(caller && caller->syscall)) {
		follow_exec(calls, host, pid);
		caller = find_caller(calls, host, pid);
	}
	if (!caller)
		return;
	abandon_functions(calls, caller, 1 << CALL_USER_FUNCTION, ABANDONED_NO_RETURN);
	caller->is_too_deep = false;
}

void open_calls_take_sideband(struct open_calls *calls, uint32_t host,
			      const struct sideband *sideband)
{
	/* A tid is new at a fork, but for one that the recorder made up for a running thread. */
	if (sideband->kind == SIDEBAND_EXIT ||
	    (sideband->kind == SIDEBAND_FORK && !(sideband->misc & PERF_RECORD_MISC_FORK_EXEC)))
		end_thread(calls, host, sideband->tid);
	else if (sideband->kind == SIDEBAND_COMM && (sideband->misc & PERF_RECORD_MISC_COMM_EXEC))
		start_program(calls, host, sideband->pid);
}
