/* Puts a text file of the source tree into the program. The Makefile must name the dependency. */
#pragma once

#define EMBEDDED_FILE(path) ".incbin \"" path "\"\n"

/* Defines `name` as the bytes of one or more EMBEDDED_FILE(), followed by a NUL. */
#define EMBED_FILES(name, files)                                                                   \
	extern const char name[];                                                                  \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

#define EMBED_TEXT(name, path) EMBED_FILES(name, EMBEDDED_FILE(path))
