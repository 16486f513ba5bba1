/*
 * Stands in for an Android VM around the real libart. The library lists a dex file, a compiled
 * method is put in its JIT descriptor, and this stack is built with its real code and CFI on it:
 *
 *   main > the switch interpreter, at METHOD > interpret > nterp, at BYTECODE > compiled > spin
 *
 *   art_host LIBART DEX SWITCH NTERP METHOD BYTECODE
 *
 * SWITCH is the address in the library of ExecuteSwitchImplAsm, and NTERP that of any instruction
 * in nterp's handlers. METHOD and BYTECODE are offsets in the dex file. With SWITCH as 0, nothing
 * runs, and each line on stdin unloads the dex file or loads it again.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats.h"

/* sub $0x38, %rsp; call *%rcx; add $0x38, %rsp; ret */
static const char compiled_code[] = "\x48\x83\xec\x38\xff\xd1\x48\x83\xc4\x38\xc3";

/* The start of art::DexFile. */
static struct {
	void *vtable;
	const char *begin;
	size_t size;
	char rest[256];
} dex;

static const char *nterp_pc, *bytecode;
static void *compiled;

/* Builds nterp's frame, and calls `callee` as if from `pc`. The callee must not return. */
void call_from_nterp(const void *pc, const void *dex_pc, void *callee, void (*argument)(void));
__asm__("call_from_nterp:\n"
	"	push %r15; push %r14; push %r13; push %r12; push %rbp; push %rbx\n"
	"	sub $32, %rsp\n"
	"	mov %rsp, %rax\n"
	"	sub $96, %rsp\n"
	"	lea 32(%rsp), %r15\n"
	"	mov %rax, -8(%r15)\n"
	"	mov %rsi, %r12\n"
	"	xor %ebx, %ebx\n"
	"	push %rdi\n"
	"	jmp *%rdx\n");

/* It spoils the interpreters' registers, so a walk must find where they were saved. */
__attribute__((noipa)) static void spin(void)
{
	dprintf(1, "ready\n");
	for (;;)
		__asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d"
				 :
				 :
				 : "rbx", "r12", "r15");
}

__attribute__((noipa)) static void interpret(void)
{
	call_from_nterp(nterp_pc, bytecode, compiled, spin);
}

/* libart's own function for this needs a VM. */
static void compile(void *art)
{
	uint64_t *descriptor = dlsym(art, "__jit_debug_descriptor");
	static struct symfile file;
	static uint64_t entry[6];

	compiled = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			-1, 0);
	memcpy(compiled, compiled_code, sizeof(compiled_code));
	make_symfile(&file, "com.example.Demo.compiled", (uintptr_t)compiled,
		     sizeof(compiled_code) - 1, 0x38);
	entry[2] = (uintptr_t)&file;
	entry[3] = sizeof(file);
	descriptor[2] = (uintptr_t)entry;
}

static void list_dex(void *art, int loaded)
{
	void (*change)(void *thread, void *file) = dlsym(
		art, loaded ? "_ZN3art24AddNativeDebugInfoForDexEPNS_6ThreadEPKNS_7DexFileE"
			    : "_ZN3art27RemoveNativeDebugInfoForDexEPNS_6ThreadEPKNS_7DexFileE");

	change(NULL, &dex);
	dprintf(1, "%s %p\n", loaded ? "loaded" : "unloaded", dex.begin);
}

int main(int argc, char **argv)
{
	void (*run_switch)(void *context, void (*body)(void), const void *dex_pc);
	void *art = argc == 7 ? dlopen(argv[1], RTLD_LAZY) : NULL;
	int fd = art ? open(argv[2], O_RDONLY) : -1;
	struct link_map *library;

	if (fd < 0 || dlinfo(art, RTLD_DI_LINKMAP, &library))
		return 2;
	dex.size = lseek(fd, 0, SEEK_END);
	dex.begin = mmap(NULL, dex.size, PROT_READ, MAP_PRIVATE, fd, 0);
	compile(art);
	list_dex(art, 1);
	if (!strtoul(argv[3], NULL, 0)) {
		for (int loaded = 0; getchar() != EOF; loaded = !loaded)
			list_dex(art, loaded);
		return 0;
	}
	run_switch = (void *)(library->l_addr + strtoul(argv[3], NULL, 0));
	nterp_pc = (char *)(library->l_addr + strtoul(argv[4], NULL, 0));
	bytecode = dex.begin + strtoul(argv[6], NULL, 0);
	run_switch(NULL, interpret, dex.begin + strtoul(argv[5], NULL, 0));
	return 0;
}
