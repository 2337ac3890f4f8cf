#include "listing.h"

#include <dirent.h>
#include <dlfcn.h>

#include "base/text.h"
#include "cli/options.h"
#include "os/guard.h"
#include "plugin.h"
#include "symtab/elf_symbols.h"

struct description {
	const char *path;
	char *brief, *full;
};

static void ask_filter(void *context)
{
	struct description *description = context;
	void *library = dlopen(description->path, RTLD_NOW);
	__typeof__(filter_description) *describe =
		library ? dlsym(library, "filter_description") : NULL;
	const char *full = NULL, *brief = describe ? describe(&full) : NULL;

	description->brief = xstrdup(brief ?: "");
	description->full = xstrdup(full ?: "");
}

static void list_filter(const char *path, bool is_verbose, struct buffer *out)
{
	enum { NAME_WIDTH = 36 };
	AUTO_ELF struct elf_file *file = elf_file_open(path);
	AUTO(symbol_table_release) struct symbol_table exports = {};
	struct description description = { .path = path };

	if (!file || !elf_add_symbols(file, SHT_DYNSYM, &exports) ||
	    (!symbol_table_find_name(&exports, "filter_event") &&
	     !symbol_table_find_name(&exports, "filter_event_early")))
		return;
	if (symbol_table_find_name(&exports, "filter_description"))
		run_guarded(ask_filter, &description);
	buffer_add_string(out, "  ");
	text_add_escaped(out, bytes_of_string(basename(path)));
	buffer_fill(out, ' ', NAME_WIDTH + 1 - MIN(strlen(basename(path)), NAME_WIDTH));
	text_add_escaped(out, bytes_of_string(description.brief ?: ""));
	buffer_add_char(out, '\n');
	for (char *rest = description.full, *line;
	     is_verbose && rest && (line = strtok_r(rest, "\n", &rest));) {
		buffer_fill(out, ' ', NAME_WIDTH + 3);
		text_add_escaped(out, bytes_of_string(line));
		buffer_add_char(out, '\n');
	}
	free(description.brief);
	free(description.full);
}

static int is_library(const struct dirent *entry)
{
	return ends_with(entry->d_name, ".so");
}

void list_filters(bool is_verbose, struct buffer *out)
{
	AUTO(string_vec_release) string_vec directories = {};

	plugin_directories(&directories);
	buffer_add_string(out, "List of available dlfilters:\n");
	vec_each(directory, &directories) {
		AUTO_FREE struct dirent **entries = NULL;
		int count = scandir(*directory, &entries, is_library, alphasort);

		for (int i = 0; i < count; i++) {
			AUTO_FREE char *path = xasprintf("%s/%s", *directory, entries[i]->d_name);

			list_filter(path, is_verbose, out);
			free(entries[i]);
		}
	}
}
