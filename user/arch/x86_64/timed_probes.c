#include "arch/timed_probes.h"

__asm__(".pushsection .text\n"
	".globl arch_timed_emulated, arch_timed_stepped\n"
	".type arch_timed_emulated, @function\n"
	".type arch_timed_stepped, @function\n"
	".cfi_startproc\n"
	"arch_timed_emulated: jmp 1f\n"
	"arch_timed_stepped: xor %eax, %eax\n"
	"1: ret\n"
	".cfi_endproc\n"
	".popsection");
