/* The user's private cache directory: $XDG_CACHE_HOME/pfx, or else ~/.cache/pfx. */
#pragma once

#include "base/util.h"

/*
 * The path of an entry, for the caller to free. NULL if there is no such directory of this user's:
 * under sudo, HOME may be another user's.
 */
char *cache_path(const char *name, bool creates_directories);

/* Whether a file exists and belongs to this user. `path` may be NULL. */
bool file_is_own(const char *path);
