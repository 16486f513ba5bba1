/* What only assembly does to a function's end. A breakpoint in any of the data changes a result. */
#define FUNCTION(name) .globl name; .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define RET 0xd65f03c0

	.text
	.balign 4
FUNCTION(only_ret)
	ret
END(only_ret)

/* From top to bottom, its data reads as a return. */
FUNCTION(t_around_data)
	adr x1, 1f
	ldr w1, [x1]
	add w0, w0, w1, lsr 8
	b 2f
1:	.word RET
2:	add w0, w0, 1
	ret
END(t_around_data)

FUNCTION(t_into_middle)
	add w0, w0, 100
	b 1f
END(t_into_middle)

FUNCTION(shares_middle)
	neg w0, w0
1:	add w0, w0, 1
	ret
END(shares_middle)

FUNCTION(t_inline_table)
	adr x2, 1f
	ldrsw x0, [x2, w0, uxtw 2]
	add x0, x2, x0
	br x0
1:	.word 2f - 1b, 3f - 1b
2:	mov w0, 11
	ret
3:	mov w0, 22
	ret
END(t_inline_table)

/* The kernel declines to probe its first instruction. A probe on the next would make it spin. */
FUNCTION(locks_first)
1:	ldxr w1, [x0]
	add w1, w1, 1
	stxr w2, w1, [x0]
	cbnz w2, 1b
	mov w0, w1
	ret
END(locks_first)

FUNCTION(has_vectors)
	mov w0, 1
	ret
END(has_vectors)

FUNCTION(stores_vector)
	str q0, [x0]
	ret
END(stores_vector)

/* Older kernels fault when they simulate this load. */
FUNCTION(loads_literal)
	ldr x0, 1f
	ret
1:	.quad 7
END(loads_literal)

/* The kernel steps the instruction that signs the return address, and declines its check. */
FUNCTION(signs_return)
	paciasp
	.cfi_negate_ra_state
	autiasp
	.cfi_negate_ra_state
	ret
END(signs_return)

	.data
	.globl not_code
	.type not_code, %function
not_code:
	.word RET, RET
	.size not_code, 8

	.section .note.GNU-stack, "", %progbits
