/* The assembly of chain.c for x86-64. */
#pragma once

/* The callee-saved registers that the interpreter needs. */
#define INTERPRETER_REGISTERS "rbp", "rbx", "r13", "r15"

#define WITHOUT_RULES                                                                              \
	"	movq %rbp, %xmm0\n"                                                                      \
	"	and $0x70, %edx\n"                                                                       \
	"	sub %rdx, %rsp\n"                                                                        \
	"	mov $50001, %ebp\n"                                                                      \
	"1:	sub $2, %ebp\n"                                                                        \
	"	cmp $1, %ebp\n"                                                                          \
	"	jne 1b\n"                                                                                \
	"	add %rdx, %rsp\n"                                                                        \
	"	movq %xmm0, %rbp\n"                                                                      \
	"	mov %edx, %eax\n"                                                                        \
	"	ret\n"
