#include "markers.h"

#include <fnmatch.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../events/suggestion.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/map.h"
#include "marker_arguments.h"
#include "os/file.h"
#include "os/procfs.h"
#include "os/spawn.h"
#include "probe.h"

struct marker {
	uint64_t address, semaphore;
	const char *provider, *name, *arguments;
};

typedef VEC(struct marker) marker_list;

static void read_markers(const struct elf_file *file, marker_list *markers)
{
	enum { NT_STAPSDT = 3 };
	Elf_Data *notes = elf_getdata(elf_file_section(file, ".note.stapsdt", NULL), NULL);
	size_t size = gelf_getclass(file->elf) == ELFCLASS32 ? 4 : 8, owner, value;
	GElf_Shdr base;
	GElf_Nhdr note;
	bool has_base = elf_file_section(file, ".stapsdt.base", &base);

	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &owner, &value));) {
		struct cursor in =
			cursor_of(bytes_of((char *)notes->d_buf + value, note.n_descsz), false);
		struct marker marker = { cursor_uint(&in, size) };
		/* prelink moves the code without touching the notes. */
		uint64_t noted_base = cursor_uint(&in, size),
			 shift = has_base ? base.sh_addr - noted_base : 0;

		marker.address += shift;
		marker.semaphore = cursor_uint(&in, size);
		marker.semaphore += marker.semaphore ? shift : 0;
		marker.provider = cursor_string(&in);
		marker.name = cursor_string(&in);
		marker.arguments = cursor_string(&in);
		if (note.n_type == NT_STAPSDT && !in.overrun)
			vec_push(markers, marker);
	}
}

static char *event_name(const struct marker *marker)
{
	return xasprintf("sdt_%s:%s", marker->provider, marker->name);
}

static struct error *visit_markers(const char *binary, event_visitor *visit, void *context)
{
	AUTO_ELF struct elf_file *file = NULL;
	AUTO(strings_release) struct strings seen = {};
	AUTO_VEC marker_list markers = {};

	TRY(probe_open_binary(NULL, (struct word){ binary }, &file));
	read_markers(file, &markers);
	vec_each(marker, &markers) {
		AUTO_FREE char *name = event_name(marker);
		AUTO_FREE char *description = xasprintf("%s: %s", binary, marker->arguments);
		size_t before = seen.list.count;

		if (strings_add(&seen, bytes_of_string(name)) > before)
			visit(context, name, description);
	}
	return NULL;
}

/* The binaries of some processes, each once. */
struct binaries {
	string_vec paths; /* owned */
	struct map seen;  /* by device and inode, since each process has its own path to a file */
};

static void binaries_release(struct binaries *binaries)
{
	string_vec_release(&binaries->paths);
	map_release(&binaries->seen);
}

/* Takes over the path. */
static void add_path(struct binaries *binaries, char *path)
{
	struct stat status;

	if (stat(path, &status) || map_get(&binaries->seen, status.st_dev, status.st_ino)) {
		free(path);
		return;
	}
	map_put(&binaries->seen, status.st_dev, status.st_ino, true);
	vec_push(&binaries->paths, path);
}

static struct error *add_mapped_files(pid_t pid, struct binaries *binaries)
{
	AUTO_FREE char *maps = file_read_text("/proc/%d/maps", pid);
	struct procfs_mapping mapping;

	if (!maps)
		return error_errno("cannot read the mappings of process %d", pid);
	for (char *rest = maps; procfs_next_mapping(&rest, &mapping);) {
		if (!(mapping.protection & PROT_EXEC) || mapping.path[0] != '/')
			continue;
		add_path(binaries, ends_with(mapping.path, " (deleted)")
					   ? procfs_path_of_mapping(pid, mapping.start, mapping.end)
					   : procfs_path_in_root(pid, mapping.path));
	}
	return NULL;
}

struct error *markers_list(const struct settings *settings, event_visitor *visit, void *context)
{
	AUTO(binaries_release) struct binaries binaries = {};

	for (size_t i = 1; i < settings->command.count - 1; i++)
		vec_push(&binaries.paths, xstrdup(settings->command.items[i]));
	size_t named = binaries.paths.count;

	vec_each(pid, &settings->pids)
		TRY(add_mapped_files((pid_t)*pid, &binaries));
	if (!binaries.paths.count)
		return error_usage("--list sdt: name a binary, or a process with -p");
	for (size_t i = 0; i < binaries.paths.count; i++) {
		struct error *error = visit_markers(binaries.paths.items[i], visit, context);

		if (error && i < named)
			return error;
		error_destroy(error);
	}
	return NULL;
}

/* Asks the program's dynamic loader for its libraries, as ldd does. None of the program runs. */
static void add_libraries(const struct elf_file *program, struct binaries *binaries)
{
	AUTO_FREE char *loader = bytes_dup(elf_file_section_bytes(program, ".interp"));
	AUTO(buffer_release) struct buffer listing = {};

	add_path(binaries, xstrdup(program->path));
	if (!*loader)
		return;
	error_destroy(run_for_output((const char *[]){ loader, "--list", program->path, NULL },
				     &listing));
	for (char *rest = buffer_string(&listing), *line; (line = strtok_r(rest, "\n", &rest));) {
		const char *path = strchr(line, '/'), *end = path ? strstr(path, " (0x") : NULL;

		if (end)
			add_path(binaries, bytes_dup(bytes_of(path, end - path)));
	}
}

static struct error *add_target_files(struct event_text *in, const char *place,
				      struct binaries *binaries)
{
	const struct settings *settings = in->settings;
	AUTO_ELF struct elf_file *program = NULL;

	vec_each(pid, &settings->pids)
		TRY(add_mapped_files((pid_t)*pid, binaries));
	vec_each(tid, &settings->tids)
		TRY(add_mapped_files((pid_t)*tid, binaries));
	if (settings_attach(settings))
		return NULL;
	if (!settings->command.count)
		return FAIL_AT(
			in, place,
			"there is no command or process to look in\nname the binary: sdt:BINARY:PROVIDER:NAME");
	AUTO_FREE char *path = find_program(settings->command.items[0]);

	TRY(probe_open_binary(in, (struct word){ path ?: settings->command.items[0], place },
			      &program));
	add_libraries(program, binaries);
	return NULL;
}

static struct error *add_marker(struct probe_request *request, const struct elf_file *file,
				const struct marker *marker)
{
	AUTO_FREE char *name = event_name(marker);
	AUTO_FREE char *system = xasprintf("sdt_%s", marker->provider);
	AUTO(buffer_release) struct buffer location = {};
	AUTO_VEC probe_fields fields = {};
	uint64_t offset, semaphore;

	if (!elf_file_offset(file, marker->address, &offset))
		return NULL;
	buffer_printf(&location, "%#lx", offset);
	/*
	 * The kernel increments the semaphore in each process, which then prepares the arguments.
	 */
	if (marker->semaphore && elf_file_offset(file, marker->semaphore, &semaphore))
		buffer_printf(&location, "(%#lx)", semaphore);
	marker_add_fields(file, marker->address, marker->arguments, &fields);
	return probe_add_place(
		request,
		(struct probe_name){ .full = name, .system = system, .short_name = marker->name },
		(struct probe_place){
			.file = file, .location = buffer_string(&location), .fields = &fields });
}

struct error *markers_add_events(struct probe_request *request, struct word binary,
				 struct word provider, struct word name)
{
	AUTO(binaries_release) struct binaries binaries = {};
	AUTO_FREE char *wanted = xasprintf("sdt_%s:%s", provider.text, name.text);
	struct suggestion suggestion = { .typed = wanted };
	struct event_text *in = request->in;
	struct error *error = NULL;
	size_t before = in->selectors->list.count;

	if (binary.text)
		vec_push(&binaries.paths, xstrdup(binary.text));
	else
		TRY(add_target_files(in, binary.place, &binaries));
	vec_each(path, &binaries.paths) {
		AUTO_ELF struct elf_file *file = binary.text ? NULL : elf_file_open(*path);
		AUTO_VEC marker_list markers = {};

		if (binary.text)
			TRY(probe_open_binary(in, binary, &file));
		if (file)
			read_markers(file, &markers);
		vec_each(marker, &markers) {
			AUTO_FREE char *known = event_name(marker);

			suggestion_offer(&suggestion, known);
			if (!fnmatch(provider.text, marker->provider, 0) &&
			    !fnmatch(name.text, marker->name, 0))
				error = error ?: add_marker(request, file, marker);
		}
	}
	const char *question = suggestion_finish(&suggestion, in);

	if (error || in->selectors->list.count > before)
		return error;
	return FAIL_AT(in, provider.place, "%s has no marker %s:%s%s", binary.text ?: "the program",
		       provider.text, name.text,
		       *question ? question : "\nsee pfx-record --list sdt BINARY");
}
