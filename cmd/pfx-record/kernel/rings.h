/* The ring buffers of a recording: one for each CPU, and a second one if some events overwrite. */
#pragma once

#include "recording.h"
#include "ring.h"

typedef VEC(struct ring) ring_vec;

/* Needs only the recording's settings, selectors and CPUs. Close the rings even if this fails. */
MUST_CHECK struct error *rings_open(ring_vec *rings, const struct recording *recording);
void rings_close(ring_vec *rings);

/* The ring to which an event with these attributes writes, on one of the recording's CPUs. */
const struct ring *rings_find(const ring_vec *rings, const struct recording *recording,
			      const struct perf_event_attr *attr, uint32_t cpu);
