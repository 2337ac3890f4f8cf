/*
 * What each process had mapped at each moment of the recent past, and the binaries behind that.
 *
 * Records come ring by ring, and a flight recorder's samples come long after their time. So the
 * records of tasks and mappings are sorted and applied to a machine (machine/machine.h), and after
 * each a copy of the process's address space is kept, which costs next to nothing. Samples can then
 * be looked at in any order.
 *
 * One thread changes the history. While it does not, any number may call the const functions.
 */
#pragma once

#include "../kernel/recording.h"
#include "machine/machine.h"
#include "resolve/binary.h"

struct history;

/* The recording outlives the history. */
struct history *history_create(const struct recording *recording);
void history_destroy(struct history *history);

/* Takes any record but a sample, and keeps it for history_advance() if it matters. */
void history_note(struct history *history, const struct raw_record *record);

/*
 * Applies the records up to a time, before which no more are to come. It opens each binary that is
 * mapped, while that can still be reached, but reads no CFI. Returns true if a module has
 * lost the binary that it had, because the file was overwritten.
 */
bool history_advance(struct history *history, uint64_t time);

/*
 * Says that no sample before this time is to come; 0 promises nothing. Returns true if binaries may
 * have been closed, and their unwind rules with them.
 */
bool history_forget(struct history *history, uint64_t time);

/* A process at a time, with only its mappings and code names. NULL if that is not known. */
const struct process *history_process(const struct history *history, pid_t pid, uint64_t time);

/* NULL if it was not found. */
struct binary *history_binary(const struct history *history, const struct module *module);
