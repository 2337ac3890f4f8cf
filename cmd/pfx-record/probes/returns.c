#include "returns.h"

#include <fnmatch.h>

#include "base/map.h"
#include "flow.h"
#include "symtab/demangle.h"

/* Functions of the system's libraries that throw nothing and take no callback. */
/* clang-format off */
static const char *const harmless_imports[] = {
	"mem@(cpy|pcpy|move|set|cmp|chr|rchr|mem)", "b@(cmp|zero)", "st[rp]?(n)@(cpy|cat|len|dup)",
	"str?(n)?(case)cmp", "str@(chr|chrnul|rchr|str|spn|cspn|pbrk|error)", "ato[ifl]?(l)",
	"?(isoc23_)strto@(d|f|?(u)l?(l))", "@(m|c|re|aligned_)alloc", "posix_memalign", "free",
	"_Zd[la]Pv*", "?(v)?([fs]|sn|as|d)printf", "?(f)put@(s|c|char)", "f@(open|read|write|gets|flush|close)?(64)",
	"?(a)@(sin|cos|tan)?(h|2)?(f)", "@(exp|log)?(2|10)?(f)", "@(pow|sqrt|fmod|floor|ceil|round)?(f)",
	"?(u|nano|clock_nano)sleep", "?(p)@(read|write)?(v)?(64)", "open?(at)?(64)", "close",
	"@(send|recv)?(to|from|msg)", "?(p)@(poll|select)", "epoll_wait", "accept?(4)", "connect",
	"f?(data)sync", "lseek?(64)",
	"?([fl])stat?(64)", "m?(un)map?(64)", "ioctl", "get?(p)[pt]id", "sched_yield", "syscall",
	"time", "clock?(_gettime)", "gettimeofday", "rand?(om)", "errno_location", "tls_get_addr",
	"pthread_@(mutex|rwlock|spin|cond)_*", "sem_@(post|wait)",
	"?(secure_)getenv", "perror", "f@(getc|seek|tell)?(o)?(64)", "get@(c|char|line)", "to@(low|upp)er",
	"unlink?(at)", "kill", "socket", "dup?(2)", "fcntl?(64)", "wait?(pid)",
	"abort", "exit", "assert_fail", "stack_chk_fail",
};
/* clang-format on */

static bool is_harmless_import(const char *linked)
{
	/* _FORTIFY_SOURCE turns memcpy into __memcpy_chk. */
	AUTO_FREE char *name = xstrdup(linked + (starts_with(linked, "__") ? 2 : 0));

	name[strcspn(name, "@")] = '\0';
	if (ends_with(name, "_chk"))
		name[strlen(name) - strlen("_chk")] = '\0';
	for (size_t i = 0; i < COUNT_OF(harmless_imports); i++)
		if (!fnmatch(harmless_imports[i], name, FNM_EXTMATCH))
			return true;
	return false;
}

/*
 * The C library's own copy of a harmless function is as good as a call to it. The start-up code
 * that gcc links into every program is harmless too, and must not spoil a glob such as "*".
 */
static bool is_known_harmless(struct program *program, uint64_t address)
{
	struct aliases aliases = symbol_table_find(program_symbols(program), address);
	bool is_c_library = !fnmatch("lib@(c|m|pthread)[.-]*",
				     basename(program_file(program)->path), FNM_EXTMATCH);

	for (size_t i = 0; i < aliases.count; i++)
		if (!fnmatch("@(?(de)register_tm_clones|call_weak_fn)", aliases.symbols[i].name,
			     FNM_EXTMATCH) ||
		    (is_c_library && is_harmless_import(aliases.symbols[i].name)))
			return true;
	return false;
}

/* Adds what one function can go on to. False if it may itself be harmed by a trampoline. */
static bool add_successors(struct program *program, uint64_t address, u64_vec *pending)
{
	if (!address || program_is_go(program, address))
		return false;
	struct table_symbol function = program_function_at(program, address);

	if (function.is_plt)
		return is_harmless_import(function.name);
	if (is_known_harmless(program, address))
		return true;
	AUTO(flow_release) struct flow flow = flow_read(program, address);

	vec_each(callee, &flow.callees)
		vec_push(pending, *callee);
	vec_each(call, &flow.tail_calls)
		vec_push(pending, call->target);
	return !flow.problem && !flow.switches_stack;
}

/*
 * Whether a trampoline is safe while the code at `start` runs. That code must not lead back to the
 * probed function, since trampolines would then pile up past the kernel's limit.
 */
static bool tolerates_trampoline(struct program *program, uint64_t start, uint64_t probed)
{
	enum { FUNCTIONS_MAX = 500 }; /* keeps start-up short */
	AUTO(map_release) struct map seen = {};
	AUTO_VEC u64_vec pending = {};

	if (!add_successors(program, start, &pending))
		return false;
	while (pending.count) {
		uint64_t address = pending.items[--pending.count];

		if (map_get(&seen, address, 0))
			continue;
		map_put(&seen, address, 0, true);
		if (address == probed || seen.count > FUNCTIONS_MAX ||
		    !add_successors(program, address, &pending))
			return false;
	}
	return true;
}

static struct error *explain_tail_call(struct program *program, const struct tail_call *call)
{
	AUTO(buffer_release) struct buffer name = {};

	if (!call->target)
		return error_new("it ends with a tail call through a pointer");
	demangle(program_function_at(program, call->target).name, NAMES_PLAIN, &name);
	return error_new("it ends with a tail call to %s",
			 name.size ? buffer_string(&name) : "a function without a symbol");
}

static struct error *add_own_sites(struct program *program, uint64_t entry, return_sites *sites)
{
	AUTO(flow_release) struct flow flow = flow_read(program, entry);

	if (flow.problem)
		return error_new("%s", flow.problem);
	if (flow.has_refused_return)
		return error_new("the kernel cannot probe its kind of return instruction");
	vec_each(call, &flow.tail_calls)
		if (call->is_conditional || !tolerates_trampoline(program, call->target, entry))
			return explain_tail_call(program, call);
	vec_each(call, &flow.tail_calls)
		vec_push(sites, (struct return_site){ call->address, .uses_trampoline = true });
	/*
	 * The kernel runs the probes of one instruction in no stated order. If the return is the
	 * first instruction, a trampoline makes it come after the entry, and nothing runs in
	 * between.
	 */
	vec_each(address, &flow.returns)
		vec_push(sites,
			 (struct return_site){ *address, .uses_trampoline = *address == entry });
	return NULL;
}

struct error *returns_find(struct program *program, uint64_t entry, return_sites *sites)
{
	struct error *error = add_own_sites(program, entry, sites);

	if (!error || !tolerates_trampoline(program, entry, entry))
		return error;
	error_destroy(error);
	vec_push(sites, (struct return_site){ entry, .uses_trampoline = true });
	return NULL;
}
