/*
 * For --jit, gets the names of the code in the recorded JVMs.
 *
 * A JVM does not keep its perf map up to date, but writes it whole on request. So the batches from
 * the first sample in a JVM on are held until it has been asked, and the names that are new then go
 * in front of them. Each sample thus lies between two maps. Asking takes a JVM time in proportion
 * to its code, so the pause after a round of requests is in proportion to the time that it took.
 */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/recording.h"
#include "base/report.h"

struct java_names;

/* Returns NULL without --jit. The recording outlives the result. */
struct java_names *java_names_create(const struct recording *recording);
void java_names_destroy(struct java_names *java);

/* A process has mapped this file as code, at `time` or, if that is 0, earlier. */
void java_names_note_mapping(struct java_names *java, pid_t pid, const char *path, uint64_t time);
/* Whether this process's perf map is read here, and so must be left alone by others. */
bool java_names_has_process(const struct java_names *java, pid_t pid);

/* Takes a batch whose mappings have been noted. */
void java_names_hold(struct java_names *java, struct batch *batch);
/*
 * The oldest batch, if it has its names, or else NULL. This may wait for the JVMs. With `is_final`,
 * no batch is held any longer.
 */
struct batch *java_names_next(struct java_names *java, bool is_final);

/* Tells of the first JVM that gave no names. */
void java_names_report(const struct java_names *java, struct report *report);
