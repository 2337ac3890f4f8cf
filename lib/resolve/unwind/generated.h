/*
 * The unwind rules of generated code. It is taken to keep a frame pointer, unless its jitdump has
 * CFI for it, or it is one of the stubs by which CPython shows its functions.
 */
#pragma once

#include "base/intern.h"
#include "resolve/unwind/rule.h"
#include "symtab/code_names.h"

/* Whether a name makes any difference to unwinding. */
bool generated_name_has_rules(const struct code_name *name);

/*
 * The rule at an address within the named code; `name` may be NULL. The result lasts as long as
 * `storage`, which is zeroed at first.
 */
const struct unwind_rule *generated_rule(struct strings *storage,
					 const struct unwind_target *target,
					 const struct code_name *name, uint64_t address);
