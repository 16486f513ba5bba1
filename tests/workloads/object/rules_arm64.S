/* Frames of unusual shapes, never run. A test asks for the rule at each label that starts "at_". */
#define FUNCTION(name) .globl name; .type name, %function; .balign 16; name:

	.arch armv8.5-a+sve
	.text

/* It signs with the second key, and saves vector registers, whose columns no rule keeps. */
FUNCTION(signed_frame)
	.cfi_startproc
	.cfi_b_key_frame
	pacibsp
	.cfi_negate_ra_state
	stp x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	stp d8, d9, [sp, 16]
	.cfi_offset d8, -16
	.cfi_offset d9, -8
at_signed:
	bl first_import
	b at_moved
after_moved:
	bl second_import
	ldp x29, x30, [sp], 32
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
at_signed_return:
	retab
	.cfi_endproc

FUNCTION(large)
	.cfi_startproc
	.cfi_def_cfa_offset 0x11230
	.cfi_offset x29, -0x11230
	.cfi_offset x30, -0x11228
	.cfi_offset x19, -0x11220
	.cfi_offset x20, -0x11218
at_large:
	ret
	.cfi_endproc

/* As ART's nterp: CFA = *(x25 - 8) + 160, and the dex pc is in x22. */
FUNCTION(interpreter)
	.cfi_startproc
	.cfi_escape 0x0f, 7, 0x92, 25, 0x78, 0x06, 0x23, 0xa0, 0x01
	.cfi_escape 0x16, 0, 9, 0x0c, 0x44, 0x45, 0x58, 0x31, 0x13, 0x92, 22, 0
	.cfi_offset x19, -96
	.cfi_offset x30, -8
at_interpreter:
	ret
	.cfi_endproc

/* CFA = sp + 8 * the number of words in a vector, which is column 46. */
FUNCTION(scalable)
	.cfi_startproc
	addvl sp, sp, -1
	.cfi_escape 0x0f, 8, 0x8f, 0, 0x92, 46, 0, 0x38, 0x1e, 0x22
at_scalable:
	addvl sp, sp, 1
	.cfi_def_cfa sp, 0
	ret
	.cfi_endproc

/* As glibc's _dl_runtime_resolve, whose CFI leaves out what the PLT has pushed. */
FUNCTION(resolver)
	.cfi_startproc
at_resolver:
	bti c
	.cfi_rel_offset x30, 8
	ldp x17, x30, [sp], 16
	.cfi_adjust_cfa_offset -16
at_resolver_jump:
	br x16
	.cfi_endproc

/* The rest has no CFI. */

FUNCTION(bare_leaf)
	sub sp, sp, 32
	st1 {v8.1d-v11.1d}, [sp]
	stp d12, d13, [sp, -32]!
at_bare_leaf:
	ldp d12, d13, [sp], 32
	ld1 {v8.1d-v11.1d}, [sp], 32
	ret

FUNCTION(bare_large)
	mov x12, 0x1230
	movk x12, 1, lsl 16
	sub sp, sp, x12
	stp x29, x30, [sp]
	stp x19, x20, [sp, 16]
at_bare_large:
	add sp, sp, x12
	ret

FUNCTION(bare_alloca)
	paciasp
	stp x29, x30, [sp, -48]!
	mov x29, sp
	sub sp, sp, x0
at_bare_alloca:
	mov sp, x29
	ldp x29, x30, [sp], 48
at_bare_epilogue:
	autiasp
	ret

FUNCTION(bare_switch)
	stp x19, x30, [sp, -16]!
	br x0
at_bare_case:
	blr x1
	ldp x19, x30, [sp], 16
	ret

/* As musl's clone. */
FUNCTION(bare_clone)
	svc 0
	cbz x0, 1f
at_bare_parent:
	ret
1:	ldp x1, x0, [sp], 16
at_bare_child:
	blr x1
	mov x8, 93
	svc 0

/* As exit() before main() in a stripped file: nothing says that the second function starts. */
FUNCTION(bare_exit)
	stp x29, x30, [sp, -16]!
	blr x0
	str x30, [sp, -32]!
at_after_exit:
	blr x0
	ldr x30, [sp], 32
	ret

/* A linker's veneer for a far call, and an instruction that it has moved for erratum 843419. */
	adrp x16, bare_exit
at_veneer:
	add x16, x16, :lo12:bare_exit
	br x16
at_moved:
	ldr x0, [x0]
	b after_moved

/* As musl's, it has no nop before it. */
FUNCTION(bare_before_restorer)
at_before_restorer:
	ret
at_restorer:
	mov x8, 139
	svc 0

/* The height depends on the path. */
FUNCTION(bare_uneven)
	sub sp, sp, 16
at_bare_uneven:
	cbnz x0, bare_uneven
	ret

FUNCTION(bare_overwritten)
	mov x30, x0
at_bare_overwritten:
	ret

/* The assembler puts $d at the word, and $x after it. */
FUNCTION(with_data)
	b 1f
	.word 0x12345678
1:	nop
	ret
	.size with_data, . - with_data

	.section .note.GNU-stack, "", %progbits
