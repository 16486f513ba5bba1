/* Says that it holds a V8 from the far future, and spins. */
#include <stdio.h>

int v8dbg_SmiTag;
int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void)
{
	puts("ready");
	fflush(stdout);
	for (volatile int turns = 0;; turns++)
		;
}
