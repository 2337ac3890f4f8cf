/*
 * The whole call tree of each event, as text for the graph's script. tree.js reads it.
 *
 * <frames> has a line for each frame, by id from 0, which is the root. Its fields are separated by
 * tabs: 1 for code or 0 for a label, the kind, the colour, the name, and the two short names of
 * labels.h. A short name is empty if it equals the one before it.
 *
 * <event> has the event's sorted stacks, each as a run of numbers: how many frames it shares with
 * the stack before it, how many follow, their ids, its weight and, if there is a baseline, its
 * weight in that. A weight is 0 if it repeats that of the stack before, and else one more than its
 * value. A number has five bits in each character, the lowest first. A character is '?' plus those
 * bits, plus 32 if another one follows.
 */
#pragma once

#include "../summaries/summary.h"

MUST_CHECK struct error *write_trees(const struct summary *summary);
