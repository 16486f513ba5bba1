/* The assembly of detours.c: functions whose CFI is wrong, unusual or missing, and stack switches. */
#define BARE(name) .globl name; .type name, @function; .balign 16; name:
#define END_BARE(name) .size name, . - name
#define FUNCTION(name) BARE(name) .cfi_startproc
#define END(name) .cfi_endproc; END_BARE(name)

	.text

#ifdef LARGE
/* With this much code, only the functions that are suspect get an audit. */
FUNCTION(ballast)
	.fill 1 << 20, 1, 0x90
	ret
END(ballast)
#endif

FUNCTION(no_directives)
	push %rbx
	sub $32, %rsp
	xor %ebx, %ebx
	call leaf
	add $32, %rsp
	pop %rbx
	ret
END(no_directives)

FUNCTION(missed_push)
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	push %r12
	push %r13
	call leaf
	pop %r13
	pop %r12
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
END(missed_push)

FUNCTION(wrong_size)
	sub $56, %rsp
	.cfi_adjust_cfa_offset 24
	call leaf
	add $56, %rsp
	.cfi_adjust_cfa_offset -24
	ret
END(wrong_size)

FUNCTION(silent_epilogue)
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	call leaf
	pop %rbp
	ret
END(silent_epilogue)

FUNCTION(unsaved_frame_pointer)
	push %rbp
	.cfi_adjust_cfa_offset 8
	lea -64(%rsp), %rbp
	call leaf
	pop %rbp
	.cfi_adjust_cfa_offset -8
	ret
END(unsaved_frame_pointer)

FUNCTION(silent_realignment)
	mov %rsp, %rax
	sub $64, %rsp
	and $-64, %rsp
	mov %rax, 8(%rsp)
	call leaf
	mov 8(%rsp), %rsp
	ret
END(silent_realignment)

/* As OpenSSL's bn_mul_mont: CFA = *(rsp + 8 + r9 * 8) + 8. */
FUNCTION(indexed)
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	mov $5, %r9d
	sub $128, %rsp
	and $-64, %rsp
	mov %rax, 8(%rsp,%r9,8)
	.cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
	xor %eax, %eax
	mov 8(%rsp,%r9,8), %rsi
	.cfi_def_cfa %rsi, 8
	mov %rsi, %rsp
	.cfi_def_cfa_register %rsp
	ret
END(indexed)

FUNCTION(inner_subroutine)
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	call 1f
	jmp 2f
1:	pxor %xmm0, %xmm0
	ret
2:	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
END(inner_subroutine)

/* No rule can describe this, since the height changes with each turn. */
FUNCTION(growing)
	mov $4, %ecx
1:	sub $16, %rsp
	dec %ecx
	jnz 1b
	add $64, %rsp
	ret
END(growing)

/* As in x264: only a scratch register leads back, also while a subroutine runs. */
BARE(scratch_link)
	mov %rsp, %rcx
	and $-32, %rsp
	sub $96, %rsp
	call subroutine
	pxor %xmm0, %xmm0
	mov %rcx, %rsp
	ret
END_BARE(scratch_link)

BARE(subroutine)
	pxor %xmm1, %xmm1
	ret
END_BARE(subroutine)

/* As dav1d's transforms. The loop leads into the middle of a run of vector instructions. */
BARE(in_passes)
	lea 2f(%rip), %r8
	mov $2, %ecx
	sub $24, %rsp
	pxor %xmm0, %xmm0
1:	pxor %xmm1, %xmm1
	pxor %xmm2, %xmm2
	dec %ecx
	jnz 1b
	call subroutine
	jmp *%r8
2:	call subroutine
	add $24, %rsp
	ret
END_BARE(in_passes)

/* Its CFI is that of a leaf, as most libraries give it. */
FUNCTION(swap_by_stack)
	push %rbp
	push %rbx
	push %r12
	push %r13
	push %r14
	push %r15
	mov %rsp, (%rdi)
	mov (%rsi), %rsp
	pop %r15
	pop %r14
	pop %r13
	pop %r12
	pop %rbx
	pop %rbp
	ret
END(swap_by_stack)

BARE(swap_by_record)
	mov %rbp, (%rdi)
	mov %rbx, 8(%rdi)
	mov %r12, 16(%rdi)
	mov %r13, 24(%rdi)
	mov %r14, 32(%rdi)
	mov %r15, 40(%rdi)
	lea 8(%rsp), %rax
	mov %rax, 48(%rdi)
	mov (%rsp), %rax
	mov %rax, 56(%rdi)
	mov 48(%rsi), %rsp
	mov (%rsi), %rbp
	mov 8(%rsi), %rbx
	mov 16(%rsi), %r12
	mov 24(%rsi), %r13
	mov 32(%rsi), %r14
	mov 40(%rsi), %r15
	jmp *56(%rsi)
END_BARE(swap_by_record)

BARE(bare_start)
	call *%rbx
	ud2
END_BARE(bare_start)

FUNCTION(described_start)
	call *%rbx
	ud2
END(described_start)

/* As Wasmtime's, its CFI leads on to the stack of whoever has resumed the fiber. */
FUNCTION(linked_start)
	.cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 56
	call *%rbx
	ud2
END(linked_start)

FUNCTION(call_on_stack)
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rsi, %rsp
	call *%rdi
	leave
	.cfi_def_cfa %rsp, 8
	ret
END(call_on_stack)

	.section .note.GNU-stack, "", @progbits
