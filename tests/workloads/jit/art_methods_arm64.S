/*
 * Methods in the shapes that ART 11's compilers give them on arm64, each with its header and the
 * start of its CodeInfo (compiler/optimizing/code_generator_arm64.cc and compiler/jni/quick/).
 * art_methods_arm64.c copies all of this into a code cache. x0 is the method that is called, and
 * its callee is the next one in an array.
 */
#define METHOD_SIZE 40
#define ENTRY_POINT 32
#define LR (1 << 30)

.macro info name, frame_size, saved
\name\()_info:
	.byte 0xc0, 0x0f, 0, \frame_size / 16
	.word \saved
.endm

.macro method name
	.balign 16
	.quad 0
	.word \name - \name\()_info, \name\()_end - \name
	.globl \name
\name:
.endm

.macro check_stack
	sub x16, sp, #0x2000
	ldr wzr, [x16]
.endm

.macro call_next
	add x0, x0, #METHOD_SIZE
	ldr x30, [x0, #ENTRY_POINT]
	blr x30
.endm

	.section .rodata
	.balign 16
	.globl cache_data, cache_code, cache_end
cache_data:
	info small, 32, LR | 1 << 22 | 1 << 23
	info large, 560, LR | 1 << 22 | 1 << 29
	info stub, 192, LR | 0x7ff << 19
	info leaf, 0, LR

	.balign 16
cache_code:

/* One instruction makes the frame and stores the method. */
method small
	check_stack
	stp x0, x22, [sp, #-32]!
	stp x23, x30, [sp, #16]
	mov x22, xzr
	call_next
	ldp x23, x30, [sp, #16]
	ldp xzr, x22, [sp], #32
	ret
small_end:

/* Its offsets are too large for some instructions. x29 is no frame pointer. */
method large
	check_stack
	sub sp, sp, #560
	str x0, [sp]
	str x22, [sp, #536]
	add x16, sp, #544
	stp x29, x30, [x16]
	mov x29, xzr
	call_next
	ldr x22, [sp, #536]
	add x16, sp, #544
	ldp x29, x30, [x16]
	add sp, sp, #560
	ret
large_end:

/* A JNI stub, with arguments on the stack and a slow path after its return. */
method stub
	sub sp, sp, #192
	stp x19, x20, [sp, #96]
	stp x21, x22, [sp, #112]
	stp x23, x24, [sp, #128]
	stp x25, x26, [sp, #144]
	stp x27, x28, [sp, #160]
	stp x29, x30, [sp, #176]
	stp d8, d9, [sp, #32]
	stp d10, d11, [sp, #48]
	stp d12, d13, [sp, #64]
	stp d14, d15, [sp, #80]
	str x0, [sp]
	sub sp, sp, #32
	ldr x16, [x0, #24]
	blr x16
	add sp, sp, #32
	b 2f
1:	ldp x19, x20, [sp, #96]
	ldp x21, x22, [sp, #112]
	ldp x23, x24, [sp, #128]
	ldp x25, x26, [sp, #144]
	ldp x27, x28, [sp, #160]
	ldp x29, x30, [sp, #176]
	add sp, sp, #192
	ret
2:	nop
	b 1b
stub_end:

method leaf
	mov w1, #8
1:	subs w1, w1, #1
	b.ne 1b
	ret
leaf_end:
cache_end:

	.section .note.GNU-stack, "", %progbits
