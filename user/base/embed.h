/* Puts a text file of the source tree into the program. The Makefile must name the dependency. */
#pragma once

/* Defines `name` as the file's bytes, followed by a NUL. */
#define EMBED_TEXT(name, path)                                                                     \
	extern const char name[];                                                                  \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")
