/* Puts a text file of the source tree into the program. The Makefile must name the dependency. */
#pragma once

#define EMBEDDED_FILE(path) ".incbin \"" path "\"\n"

/*
 * Declares a label of this file's assembly. Unless it is hidden, the compiler may reach it through
 * the global offset table, where the linker for arm64 gives all labels of a section one entry.
 */
#define EMBEDDED_LABEL(name) extern const char(name)[] __attribute__((visibility("hidden")))

/* Defines `name` as the bytes of one or more EMBEDDED_FILE(), followed by a NUL. */
#define EMBED_FILES(name, files)                                                                   \
	EMBEDDED_LABEL(name);                                                                      \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

#define EMBED_TEXT(name, path) EMBED_FILES(name, EMBEDDED_FILE(path))
