/* The names that the JVM gives its methods, as they are written in Java. */
#pragma once

#include "base/buffer.h"

/*
 * Adds "java.lang.String.indexOf(int, char[])" for "Ljava/lang/String;indexOf(I[C)I". The method
 * may follow a "::", and may lack its descriptor. For any other name it adds nothing, and returns
 * false.
 */
bool demangle_java(const char *name, struct buffer *out);
