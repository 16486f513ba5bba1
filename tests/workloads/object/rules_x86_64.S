/* Frames of unusual shapes, never run. A test asks for the rule at each label that starts "at_". */
#define FUNCTION(name) .globl name; .type name, @function; .balign 16; name:

	.text

/* As ART's nterp: CFA = *(r15 - 8) + 88, and the dex pc is in r12. */
FUNCTION(interpreter)
	.cfi_startproc
	.cfi_escape 0x0f, 6, 0x92, 15, 0x78, 0x06, 0x23, 88
	.cfi_escape 0x16, 0, 9, 0x0c, 0x44, 0x45, 0x58, 0x31, 0x13, 0x92, 12, 0
	.cfi_offset %rbx, -56
at_interpreter:
	ret
	.cfi_endproc

/* As GCC's realigned frames: CFA = *(rbp - 8), with rbp at 0(rbp) and rbx at -16(rbp). */
FUNCTION(realigned)
	.cfi_startproc
	.cfi_escape 0x0f, 3, 0x76, 0x78, 0x06
	.cfi_escape 0x10, 6, 2, 0x76, 0
	.cfi_escape 0x10, 3, 2, 0x76, 0x70
at_realigned:
	ret
	.cfi_endproc

/* CFA = *((r9 << 3) + rsp + 8) + 8, which OpenSSL spells with a multiplication. */
FUNCTION(indexed)
	.cfi_startproc
	.cfi_escape 0x0f, 10, 0x79, 0, 0x33, 0x24, 0x77, 8, 0x22, 0x06, 0x38, 0x22
at_indexed:
	ret
	.cfi_endproc

/* CFA = rbx + 16 - (-16), with rbp at 8(rbx) after the CFA is dropped from the stack. */
FUNCTION(roundabout)
	.cfi_startproc
	.cfi_escape 0x0f, 5, 0x73, 16, 0x09, 0xf0, 0x1c
	.cfi_escape 0x10, 6, 3, 0x13, 0x73, 8
at_roundabout:
	ret
	.cfi_endproc

/* CFA = rsp + rax. */
FUNCTION(computed)
	.cfi_startproc
	.cfi_escape 0x0f, 5, 0x77, 0, 0x70, 0, 0x22
at_computed:
	ret
	.cfi_endproc
at_padding:

/* The rest has no CFI. */

FUNCTION(bare)
	push %rbx
	sub $32, %rsp
	xor %ebx, %ebx
	vptestmb %ymm26, %ymm26, %k1
	vpcmpltub 64(%rsi,%rdi), %ymm27, %k5
	kmovd %k1, %eax
at_bare_body:
	add $32, %rsp
	pop %rbx
at_bare_return:
	ret

FUNCTION(bare_alloca)
	push %rbp
	mov %rsp, %rbp
	sub %rdi, %rsp
at_bare_alloca:
	leave
	ret

FUNCTION(bare_realigned)
	lea 8(%rsp), %r10
	and $-64, %rsp
	push -8(%r10)
	push %rbp
	mov %rsp, %rbp
	push %r10
	push %rbx
	xor %ebx, %ebx
at_bare_realigned:
	pop %rbx
	pop %r10
	pop %rbp
	lea -8(%r10), %rsp
	ret

FUNCTION(bare_switch)
	push %r12
	push %rbx
	jmp *%rdi
at_bare_case:
	pop %rbx
	pop %r12
	ret

/* As the wrapper with which musl's qsort calls its comparison. */
FUNCTION(bare_with_callback)
	lea at_bare_callback(%rip), %rcx
	ret
at_bare_callback:
	jmp *%rdx

FUNCTION(bare_vfork)
	pop %rdx
	syscall
at_bare_vfork:
	push %rdx
	ret

FUNCTION(bare_clone)
	syscall
	test %eax, %eax
	jnz at_bare_parent
	xor %ebp, %ebp
	pop %rdi
at_bare_child:
	call *%r9
	hlt
at_bare_parent:
	ret

/* As exit() before main() in a stripped file: nothing says that the second function starts. */
FUNCTION(bare_exit)
	push %rbp
	call *%rdi
	.balign 16
	sub $24, %rsp
at_after_exit:
	call *%rdi
	.balign 16
	add $24, %rsp
	ret

at_before_restorer:
	nop
	mov $15, %rax
	syscall

/* The height depends on the path. */
FUNCTION(bare_uneven)
	push %rax
	dec %rdi
at_bare_uneven:
	jnz bare_uneven
	ret

FUNCTION(bare_uneven_framed)
	push %rbp
	mov %rsp, %rbp
at_bare_uneven_framed:
	sub %rdi, %rsp
	ret

	.section .note.GNU-stack, "", @progbits
