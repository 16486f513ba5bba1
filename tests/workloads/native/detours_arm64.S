/* The assembly of detours.c: functions whose CFI is wrong, unusual or missing, and stack switches. */
#define BARE(name) .globl name; .type name, %function; .balign 16; name:
#define END_BARE(name) .size name, . - name
#define FUNCTION(name) BARE(name) .cfi_startproc
#define END(name) .cfi_endproc; END_BARE(name)

#define PUSH_RECORD stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8
#define POP_RECORD ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30

	.text

#ifdef LARGE
/* With this much code, only the functions that are suspect get an audit. */
FUNCTION(ballast)
	.fill 1 << 18, 4, 0xd503201f
	ret
END(ballast)
#endif

FUNCTION(no_directives)
	stp x19, x30, [sp, -16]!
	sub sp, sp, 32
	mov x19, 0
	bl leaf
	add sp, sp, 32
	ldp x19, x30, [sp], 16
	ret
END(no_directives)

FUNCTION(missed_push)
	PUSH_RECORD
	stp d8, d9, [sp, -16]!
	bl leaf
	ldp d8, d9, [sp], 16
	POP_RECORD
	ret
END(missed_push)

FUNCTION(wrong_size)
	stp x29, x30, [sp, -64]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	bl leaf
	ldp x29, x30, [sp], 64
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
END(wrong_size)

/* As clang before 15: the rows come after the whole prologue, and leave out the epilogue. */
FUNCTION(silent_epilogue)
	sub sp, sp, 48
	stp x29, x30, [sp, 32]
	add x29, sp, 32
	.cfi_def_cfa x29, 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	bl leaf
	ldp x29, x30, [sp, 32]
	add sp, sp, 48
	ret
END(silent_epilogue)

FUNCTION(unsaved_frame_pointer)
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	sub x29, sp, 64
	bl leaf
	POP_RECORD
	ret
END(unsaved_frame_pointer)

FUNCTION(silent_realignment)
	str x30, [sp, -16]!
	mov x9, sp
	sub x10, sp, 64
	and sp, x10, -64
	str x9, [sp, 8]
	bl leaf
	ldr x9, [sp, 8]
	mov sp, x9
	ldr x30, [sp], 16
	ret
END(silent_realignment)

/* The size of the frame does not fit an instruction, nor do the saved registers lie near the CFA. */
BARE(large_frame)
	mov x12, 0x1230
	movk x12, 1, lsl 16
	sub sp, sp, x12
	stp x29, x30, [sp]
	mov x29, 0
	bl leaf
	ldp x29, x30, [sp]
	add sp, sp, 0x11, lsl 12
	add sp, sp, 0x230
	ret
END_BARE(large_frame)

FUNCTION(inner_subroutine)
	PUSH_RECORD
	bl 1f
	b 2f
1:	movi v0.16b, 0
	ret
2:	POP_RECORD
	ret
END(inner_subroutine)

/* No rule can describe this, since the height changes with each turn. */
FUNCTION(growing)
	mov x0, 4
1:	sub sp, sp, 16
	subs x0, x0, 1
	b.ne 1b
	add sp, sp, 64
	ret
END(growing)

/* As in dav1d and glibc's rawmemchr: a scratch register holds the return address during a call. */
BARE(scratch_link)
	mov x15, x30
	sub sp, sp, 96
	bl subroutine
	movi v0.16b, 0
	add sp, sp, 96
	ret x15
END_BARE(scratch_link)

BARE(subroutine)
	movi v1.16b, 0
	ret
END_BARE(subroutine)

/* The loop leads into the middle of a run of vector instructions. */
BARE(in_passes)
	adr x8, 2f
	mov x0, 2
	str x30, [sp, -32]!
	movi v0.16b, 0
1:	movi v1.16b, 0
	movi v2.16b, 0
	subs x0, x0, 1
	b.ne 1b
	bl subroutine
	br x8
2:	bl subroutine
	ldr x30, [sp], 32
	ret
END_BARE(in_passes)

/* As GCC's frames, this one has a record, but counts from sp. It calls a copy of what follows. */
FUNCTION(call_copy)
	stp x29, x30, [sp, -48]!
	.cfi_def_cfa_offset 48
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	mov x29, sp
	blr x1
	ldp x29, x30, [sp], 48
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
END(call_copy)

/* Its record lies far below its caller's sp. It calls a leaf of its own, and then its argument. */
BARE(copied)
	sub sp, sp, 96
	stp x29, x30, [sp, 16]
	add x29, sp, 16
	bl 1f
	blr x0
	ldp x29, x30, [sp, 16]
	add sp, sp, 96
	ret
1:	sub sp, sp, 16
	mov x2, 2
2:	subs x2, x2, 1
	b.eq 3f
	b 2b
3:	add sp, sp, 16
	ret
END_BARE(copied)

/* Its CFI is that of a leaf, as most libraries give it. */
FUNCTION(swap_by_stack)
	sub sp, sp, 112
	stp x19, x20, [sp]
	stp x21, x22, [sp, 16]
	stp x23, x24, [sp, 32]
	stp x25, x26, [sp, 48]
	stp x27, x28, [sp, 64]
	stp x29, x30, [sp, 80]
	str x30, [sp, 96]
	mov x4, sp
	str x4, [x0]
	ldr x4, [x1]
	mov sp, x4
	ldp x19, x20, [sp]
	ldp x21, x22, [sp, 16]
	ldp x23, x24, [sp, 32]
	ldp x25, x26, [sp, 48]
	ldp x27, x28, [sp, 64]
	ldp x29, x30, [sp, 80]
	ldr x4, [sp, 96]
	add sp, sp, 112
	ret x4
END(swap_by_stack)

/* As libco's, it loads all other registers before the stack pointer. */
BARE(swap_by_record)
	stp x19, x20, [x0]
	stp x21, x22, [x0, 16]
	stp x23, x24, [x0, 32]
	stp x25, x26, [x0, 48]
	stp x27, x28, [x0, 64]
	stp x29, x30, [x0, 80]
	mov x16, sp
	stp x16, x30, [x0, 96]
	ldp x19, x20, [x1]
	ldp x21, x22, [x1, 16]
	ldp x23, x24, [x1, 32]
	ldp x25, x26, [x1, 48]
	ldp x27, x28, [x1, 64]
	ldp x29, x30, [x1, 80]
	ldp x16, x17, [x1, 96]
	mov sp, x16
	br x17
END_BARE(swap_by_record)

BARE(bare_start)
	blr x19
	brk 1
END_BARE(bare_start)

FUNCTION(described_start)
	blr x19
	brk 1
END(described_start)

/* As Wasmtime's, its CFI leads on to the stack of whoever has resumed the fiber. */
FUNCTION(linked_start)
	.cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 112
	.cfi_offset x30, -16
	blr x19
	brk 1
END(linked_start)

FUNCTION(call_on_stack)
	PUSH_RECORD
	mov x29, sp
	.cfi_def_cfa_register x29
	mov sp, x1
	blr x0
	mov sp, x29
	POP_RECORD
	ret
END(call_on_stack)

	.section .note.GNU-stack, "", %progbits
