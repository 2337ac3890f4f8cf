#include "symtab/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Red Hat's systems */
#endif

#include "symtab/demangle_java.h"

enum {
	/* libiberty works on the stack, and so by default refuses names over this length. */
	SHORT_NAME = 1024,
	STACK_PER_BYTE = 1024,
	MANGLED_MAX = 256 * KIB,
	DEMANGLED_MAX = MIB, /* back references can make a short name grow without bound */
};

struct job {
	const char *name;
	int options;
	struct buffer *out;
	size_t start;
	jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context)
{
	struct job *job = context;

	if (job->out->size - job->start > DEMANGLED_MAX)
		longjmp(job->too_long, 1);
	buffer_add(job->out, piece, size);
}

static NEVER_INLINE bool try_languages(struct job *job)
{
	/* Rust's older names are valid C++ too, so Rust goes first. It has its own depth limit. */
	if (rust_demangle_callback(job->name, job->options, add_piece, job))
		return true;
	job->out->size = job->start;
	return cplus_demangle_v3_callback(job->name, job->options | DMGL_NO_RECURSE_LIMIT,
					  add_piece, job);
}

/* Returns the job if it succeeds. */
static void *run(void *context)
{
	struct job *volatile job = context;

	if (setjmp(job->too_long))
		return NULL;
	return try_languages(job) ? job : NULL;
}

static void *run_on_large_stack(struct job *job, size_t length)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *result = NULL;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 4 * MIB + length * STACK_PER_BYTE);
	if (!pthread_create(&thread, &attributes, run, job))
		pthread_join(thread, &result);
	pthread_attr_destroy(&attributes);
	return result;
}

/* "camlList__$2b_12" is "List.+_12". */
static void add_ocaml_name(const char *at, struct buffer *out)
{
	while (*at) {
		if (starts_with(at, "__")) {
			buffer_add_char(out, '.');
			at += 2;
		} else if (at[0] == '$' && isxdigit((unsigned char)at[1]) &&
			   isxdigit((unsigned char)at[2])) {
			buffer_add_char(out, (char)strtol((char[]){ at[1], at[2], 0 }, NULL, 16));
			at += 3;
		} else {
			buffer_add_char(out, *at++);
		}
	}
}

/* Adds nothing, and returns false, unless it is a name of Rust or C++. */
static bool add_native_name(const char *name, size_t length, enum name_style style,
			    struct buffer *out)
{
	struct job job = {
		.name = name,
		.options = style == NAMES_WITH_SIGNATURES ? DMGL_PARAMS | DMGL_ANSI : 0,
		.out = out,
		.start = out->size,
	};

	if (length <= SHORT_NAME ? run(&job) : run_on_large_stack(&job, length))
		return true;
	out->size = job.start;
	return false;
}

void demangle(const char *name, enum name_style style, struct buffer *out)
{
	size_t length = strlen(name);

	if (style != NAMES_MANGLED && length <= MANGLED_MAX) {
		if (starts_with(name, "caml") && isupper((unsigned char)name[4])) {
			add_ocaml_name(name + strlen("caml"), out);
			return;
		}
		if (demangle_java(name, out) ||
		    (name[0] == '_' && add_native_name(name, length, style, out)))
			return;
	}
	buffer_add(out, name, MIN(length, DEMANGLED_MAX));
}
