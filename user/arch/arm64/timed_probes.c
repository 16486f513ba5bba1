#include "arch/timed_probes.h"

/* The build may demand a landing pad at each function, which `hint 34`, or `bti c`, is. */
__asm__(".pushsection .text\n"
	".globl arch_timed_emulated, arch_timed_stepped\n"
	".type arch_timed_emulated, %function\n"
	".type arch_timed_stepped, %function\n"
	".balign 4\n"
	".cfi_startproc\n"
	"arch_timed_stepped: hint 34\n"
	"arch_timed_emulated: ret\n"
	".cfi_endproc\n"
	".popsection");
