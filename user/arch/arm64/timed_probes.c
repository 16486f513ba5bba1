#include "arch/timed_probes.h"

__asm__(".pushsection .text\n"
	".globl arch_timed_emulated, arch_timed_stepped\n"
	".type arch_timed_emulated, %function\n"
	".type arch_timed_stepped, %function\n"
	".balign 4\n"
	".cfi_startproc\n"
	"arch_timed_stepped: mov x0, 0\n"
	"arch_timed_emulated: ret\n"
	".cfi_endproc\n"
	".popsection");
