/* The forms that probes, markers and BPF programs add to the event language. */
#pragma once

#include "../events/extension.h"

extern const struct event_extension probe_forms;

/* Checks what can be judged only after every -e has been read. */
MUST_CHECK struct error *probe_forms_check(const struct selectors *selectors);
