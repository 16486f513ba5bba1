/* The machine code of art_host.c. The interpreter in assembly is nterp. */
#pragma once

/* sub $0x38, %rsp; call *%rcx; add $0x38, %rsp; ret */
static const char compiled_code[] = "\x48\x83\xec\x38\xff\xd1\x48\x83\xc4\x38\xc3";

/* Builds nterp's frame, and calls `callee` as if from `pc`. The callee must not return. */
void call_from_interpreter(const void *pc, const void *dex_pc, void *callee,
			   void (*argument)(void));
__asm__("call_from_interpreter:\n"
	"	push %r15; push %r14; push %r13; push %r12; push %rbp; push %rbx\n"
	"	sub $32, %rsp\n"
	"	mov %rsp, %rax\n"
	"	sub $96, %rsp\n"
	"	lea 32(%rsp), %r15\n"
	"	mov %rax, -8(%r15)\n"
	"	mov %rsi, %r12\n"
	"	xor %ebx, %ebx\n"
	"	push %rdi\n"
	"	jmp *%rdx\n");

#define SPOIL_REGISTERS()                                                                          \
	__asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d"                \
			 :                                                                         \
			 :                                                                         \
			 : "rbx", "r12", "r15")

/* The CFI of formats.h is right as it is. */
static inline void describe_compiled_code(struct eh_frame *frames)
{
	(void)frames;
}
