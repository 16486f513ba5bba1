/* The machine code of art_host.c. The interpreter in assembly is mterp: ART 11 has no other here.
 */
#pragma once

/* str x30, [sp, #-0x40]!; blr x3; ldr x30, [sp], #0x40; ret */
static const char compiled_code[] = "\xfe\x0f\x1c\xf8\x60\x00\x3f\xd6\xfe\x07\x44\xf8" RETURN;

/* Its CFI also has to say that x30 is at the bottom of the frame. */
static inline void describe_compiled_code(struct eh_frame *frames)
{
	const uint8_t instructions[] = { 0, 0x40 + 4, 0x0e, FRAME, 0x80 + 30, FRAME / 8, 0, 0 };

	memcpy(frames->instructions, instructions, sizeof(instructions));
}

/* Builds mterp's frame, and calls `callee` as if from `pc`. The callee must not return. */
void call_from_interpreter(const void *pc, const void *dex_pc, void *callee,
			   void (*argument)(void));
__asm__("call_from_interpreter:\n"
	"	stp x26, x27, [sp, #-80]!\n"
	"	stp x24, x25, [sp, #16]\n"
	"	stp x22, x23, [sp, #32]\n"
	"	stp x20, x21, [sp, #48]\n"
	"	stp x29, x30, [sp, #64]\n"
	"	add x29, sp, #64\n"
	"	mov x20, x1\n"
	"	mov x21, xzr\n"
	"	mov x30, x0\n"
	"	br x2\n");

#define SPOIL_REGISTERS() __asm__ volatile("mov x19, xzr; mov x20, xzr" : : : "x19", "x20")
