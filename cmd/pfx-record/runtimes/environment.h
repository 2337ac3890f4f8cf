/*
 * What --jit does to a command. It is all in the environment, which reaches a runtime through any
 * script that starts it.
 */
#pragma once

#include "base/util.h"

/* Adds to this process's environment. Where the user has a setting already, that one wins. */
void environment_enable_jit_names(void);

/* Whether the command is itself a runtime whose code keeps frame pointers in that environment. */
bool command_keeps_frame_pointers(const char *command);
