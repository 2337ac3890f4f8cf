/*
 * Downloads from the servers in DEBUGINFOD_URLS: the only use that pfx makes of the network. The
 * library takes 4 ms to load, so that waits until there is something to ask for.
 */
#pragma once

#include "base/build_id.h"
#include "base/report.h"

enum download { DOWNLOAD_DEBUG_FILE, DOWNLOAD_EXECUTABLE };

struct downloader;

struct downloader *downloader_create(struct report *report);
void downloader_destroy(struct downloader *downloader);

/*
 * The path of a file in debuginfod's cache, for the caller to free, or NULL. `name` is for
 * messages. Once a server has failed to answer, nothing more is asked.
 */
char *downloader_fetch(struct downloader *downloader, enum download what, const struct build_id *id,
		       const char *name);
