/*
 * What perf's counts of lost records prove. The kernel counts them for each event, and perf 6.1 and
 * later writes the counts at the end of a file. Mappings are written by one event only, which with
 * -a or -C is a dummy that takes no samples. If that event lost nothing, no mapping is missing.
 */
#pragma once

#include "raw/header.h"

/*
 * How many records the other events lost, if the file shows that those that write mappings lost
 * none. Otherwise 0. It walks through all of `file`, which is the whole file.
 */
uint64_t count_harmless_losses(const struct raw_header *header, struct bytes file);
