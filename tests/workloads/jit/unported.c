/*
 * As a library, this has the symbol by which OpenJ9 is recognised, and runs generated code whose
 * frame pointer a walk could follow. With LAUNCHER, it is a program that calls that library.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "machine.h"

void J9_CreateJavaVM(void);

#ifdef LAUNCHER
int main(void)
{
	J9_CreateJavaVM();
	return 0;
}
#else
__attribute__((noipa)) static void interpret(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}

void J9_CreateJavaVM(void)
{
	char *code = mmap(NULL, sizeof(with_pointer), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, with_pointer, sizeof(with_pointer));
	__builtin___clear_cache(code, code + sizeof(with_pointer));
	dprintf(1, "ready\n");
	for (;;) {
		interpret();
		((void (*)(void))code)();
	}
}
#endif
