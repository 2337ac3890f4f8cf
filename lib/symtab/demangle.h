/* C++, Rust, OCaml and Java names as their authors wrote them; the first two by libiberty. */
#pragma once

#include "base/buffer.h"

enum name_style { NAMES_PLAIN, NAMES_WITH_SIGNATURES, NAMES_MANGLED };

/* Adds the name to `out`: as it is, if it is not mangled or cannot be understood. */
void demangle(const char *name, enum name_style style, struct buffer *out);
