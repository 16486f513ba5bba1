/* The assembly of chain.c for arm64. */
#pragma once

/* The callee-saved registers that the interpreter needs. */
#define INTERPRETER_REGISTERS "x29", "x20", "x22", "x28"

#define WITHOUT_RULES                                                                              \
	"	fmov d0, x29\n"                                                                          \
	"	fmov d1, x30\n"                                                                          \
	"	and x2, x2, #0x70\n"                                                                     \
	"	sub sp, sp, x2\n"                                                                        \
	"	mov x29, #50001\n"                                                                       \
	"1:	sub x29, x29, #2\n"                                                                    \
	"	subs x30, x29, #1\n"                                                                     \
	"	b.ne 1b\n"                                                                               \
	"	add sp, sp, x2\n"                                                                        \
	"	fmov x29, d0\n"                                                                          \
	"	fmov x30, d1\n"                                                                          \
	"	mov w0, w2\n"                                                                            \
	"	ret\n"
