#include "trace_library.h"

#include <sys/mman.h>
#include <traceevent/event-parse.h>

#include "os/guard.h"

/*
 * The library believes the offsets and lengths in a payload. It is given a copy with enough zeros
 * after it for any 16-bit offset, and then a wall, so that it never prints this process's memory.
 */
enum { PAYLOAD_ROOM = 256 * KIB, WALL = 1024 * MIB };

struct trace_library {
	struct tep_event *event;
	struct trace_seq text;
	struct tep_record record;
	function_finder *find;
	void *context;
};

static char *walled_room(void)
{
	static char *room;

	if (!room) {
		/* A cap on the address space leaves room only for a thin wall. */
		for (size_t wall = WALL; (!room || room == MAP_FAILED) && wall >= MIB; wall /= 32)
			room = mmap(NULL, PAYLOAD_ROOM + wall, PROT_NONE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (room == MAP_FAILED || mprotect(room, PAYLOAD_ROOM, PROT_READ | PROT_WRITE))
			out_of_memory();
	}
	return room;
}

static char *find_function(void *context, unsigned long long *address, char **module)
{
	struct trace_library *library = context;
	uint64_t start = 0;
	const char *name = library->find(library->context, *address, &start);

	*address = start;
	*module = NULL;
	return (char *)name;
}

/* Each line is `0xADDRESS : "TEXT"`. */
static void register_strings(struct tep_handle *tep, const struct buffer *formats)
{
	AUTO_FREE char *copy = bytes_dup(buffer_bytes(formats));

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *text = strstr(line, ": \"");

		if (!text)
			continue;
		text += strlen(": \"");
		/* The library takes off a final \n, and looks for it even in a shorter text. */
		AUTO_FREE char *quoted =
			strlen(text) < strlen("\\n\"")
				? xasprintf("\"%.*s\\n\"", (int)strcspn(text, "\""), text)
				: xasprintf("\"%s", text);

		tep_register_print_string(tep, quoted, strtoull(line, NULL, 16));
	}
}

/* Each line is `PID NAME`. */
static void register_tasks(struct tep_handle *tep, const struct buffer *names)
{
	AUTO_FREE char *copy = bytes_dup(buffer_bytes(names));

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char *name;
		int pid = (int)strtol(line, &name, 10);

		if (*name == ' ')
			tep_register_comm(tep, name + 1, pid);
	}
}

struct trace_library *trace_library_create(const struct tracepoint *tracepoint,
					   const struct host *host)
{
	struct trace_library *library = xcalloc(1, sizeof(*library));
	struct tep_handle *tep = tracepoint->parsed->tep;

	library->event = tracepoint->parsed;
	trace_seq_init(&library->text);
	tep_set_function_resolver(tep, find_function, library);
	register_strings(tep, &host->printk_formats);
	register_tasks(tep, &host->task_names);
	return library;
}

void trace_library_destroy(struct trace_library *library)
{
	if (library)
		trace_seq_destroy(&library->text);
	free(library);
}

static void print(void *context)
{
	struct trace_library *library = context;

	tep_print_event(library->event->tep, &library->text, &library->record, "%s",
			TEP_PRINT_INFO);
}

struct bytes trace_library_run(struct trace_library *library, struct bytes payload,
			       function_finder *find, void *context)
{
	char *room = walled_room();
	size_t size = MIN(payload.size, PAYLOAD_ROOM / 2);

	if (size)
		memcpy(room, payload.data, size);
	library->record = (struct tep_record){ .data = room, .size = (int)size };
	library->find = find;
	library->context = context;
	trace_seq_reset(&library->text);
	int crash = run_guarded(print, library);

	memset(room, 0, size);
	return bytes_of(library->text.buffer, crash ? 0 : library->text.len);
}
