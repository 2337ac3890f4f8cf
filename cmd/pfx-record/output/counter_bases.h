/*
 * Makes the counters that samples read (the S modifier) start from 0 in each file. Readers take a
 * period to be the difference from the counter's previous value, so a file's first sample would
 * otherwise weigh as much as all the files before it.
 */
#pragma once

#include "../kernel/recording.h"

struct counter_bases;

/* NULL if no event reads counters. The recording outlives the result. */
struct counter_bases *counter_bases_create(const struct recording *recording);
void counter_bases_destroy(struct counter_bases *bases);

/* Changes the samples among records that are about to be written to the current file. */
void counter_bases_subtract(struct counter_bases *bases, struct buffer *records);

void counter_bases_start_file(struct counter_bases *bases);
