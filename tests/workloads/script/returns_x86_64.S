/* What only assembly does to a function's end. A breakpoint in any of the data changes a result. */
#define FUNCTION(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.text
FUNCTION(only_ret)
	ret
END(only_ret)

/* From top to bottom, its data reads as a return, and as an instruction that hides the real one. */
FUNCTION(t_around_data)
	movzbl 1f(%rip), %eax
	cmp $0xc3, %eax
	je 2f
	ud2
1:	.byte 0xc3, 0xb0
2:	mov $0xc3c3c3, %eax
	add %edi, %eax
	ret
END(t_around_data)

FUNCTION(t_into_middle)
	add $100, %edi
	jmp 1f
END(t_into_middle)

FUNCTION(shares_middle)
	neg %edi
1:	mov %edi, %eax
	ret
END(shares_middle)

FUNCTION(t_inline_table)
	mov %edi, %edi
	lea 1f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rax
	add %rdx, %rax
	jmp *%rax
1:	.long 2f - 1b, 3f - 1b
2:	mov $11, %eax
	ret
	.org 1b + 0xc3, 0x90
3:	mov $22, %eax
	ret
END(t_inline_table)

/* The kernel declines to probe its first instruction. */
FUNCTION(locks_first)
	lock incl (%rdi)
	mov (%rdi), %eax
	ret
END(locks_first)

/* Whether cpuid's first leaf names AVX. */
FUNCTION(has_vectors)
	mov %rbx, %rsi
	mov $1, %eax
	cpuid
	mov %rsi, %rbx
	mov %ecx, %eax
	and $1 << 28, %eax
	ret
END(has_vectors)

/* Older kernels take its store for a jump, and skip it. */
FUNCTION(stores_vector)
	vmovdqu %xmm0, (%rdi)
	ret
END(stores_vector)

/* Under a probe it would save the trap flag, and then set it. */
FUNCTION(saves_flags)
	pushf
	popf
	ret
END(saves_flags)

	.data
	.globl not_code
	.type not_code, @function
not_code:
	.quad 0x9090909090909090
	.size not_code, 8

	.section .note.GNU-stack, "", @progbits
