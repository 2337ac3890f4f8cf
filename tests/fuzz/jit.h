/* Parses a JIT compiler's file in two pieces, as when it grows, and looks each name up. */
#pragma once

#include "fuzz.h"
#include "symtab/jit.h"

static inline void keep_name(void *names, const struct code_name *name)
{
	code_names_add(names, name);
	code_names_find(names, name->start, name->time, NULL);
}

static inline int parse_jit_file(bool is_dump, const uint8_t *data, size_t size)
{
	AUTO(jit_file_release) struct jit_file file = { is_dump };
	AUTO(code_names_release) struct code_names names = {};

	jit_file_parse(&file, bytes_of(data, size / 3), keep_name, &names);
	jit_file_parse(&file, bytes_of(data + size / 3, size - size / 3), keep_name, &names);
	return 0;
}
