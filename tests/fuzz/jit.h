/* Parses a JIT compiler's file in two pieces, as when it grows, and looks each name up. */
#pragma once

#include "fuzz.h"
#include "resolve/unwind/generated.h"
#include "symtab/code_details.h"
#include "symtab/jit.h"

static inline void keep_name(void *names, const struct code_name *name)
{
	struct code_name entry = *name;

	entry.known_by = name->time ? 0 : NEVER_KNOWN;
	code_names_add(names, &entry);
	code_names_find(names, name->start, name->time, NULL);
	code_details_line(name->details, (name->end - name->start) / 2);
	AUTO(strings_release) struct strings rules = {};

	generated_rule(&rules, &unwind_x86_64, name, name->start + (name->end - name->start) / 2);
}

static inline int parse_jit_file(bool is_dump, const uint8_t *data, size_t size)
{
	struct jit_file *file = jit_file_create(is_dump);
	AUTO(code_names_release) struct code_names names = {};

	jit_file_parse(file, bytes_of(data, size / 3), keep_name, &names);
	jit_file_parse(file, bytes_of(data + size / 3, size - size / 3), keep_name, &names);
	jit_file_destroy(file);
	return 0;
}
