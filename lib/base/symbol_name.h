#pragma once

#include "base/util.h"

/*
 * Whether the name that a user typed picks a symbol. "name" also picks the versioned symbols
 * "name@VERSION" and "name@@VERSION", but not "name@plt", which is different code.
 */
static inline bool symbol_name_matches(const char *typed, const char *symbol)
{
	if (!starts_with(symbol, typed))
		return false;
	const char *rest = symbol + strlen(typed);

	return !*rest || (*rest == '@' && !ends_with(rest, "@plt"));
}
