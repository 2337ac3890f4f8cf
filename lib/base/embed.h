/*
 * Files of the source tree that are built into a program, so that it works wherever it is copied.
 */
#pragma once

/*
 * Defines `name` as the text of a file, by its path from the top of the tree. The symbol is global
 * because link-time optimization may put this code and its user into different objects.
 */
#define EMBED_TEXT(name, path)                                                                     \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name                \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection");                                  \
	extern const char name[] __attribute__((visibility("hidden")))
