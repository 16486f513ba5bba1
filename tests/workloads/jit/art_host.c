/*
 * Stands in for an Android VM around the real libart. The library lists a dex file, a compiled
 * method is put in its JIT descriptor, and this stack is built with its real code and CFI on it:
 *
 *   main > the switch interpreter, at METHOD > interpret > nterp or mterp, at BYTECODE > compiled >
 * spin
 *
 *   art_host LIBART DEX SWITCH HANDLER METHOD BYTECODE
 *
 * SWITCH is the address in the library of ExecuteSwitchImplAsm, and HANDLER that of any instruction
 * in the other interpreter's handlers. METHOD and BYTECODE are offsets in the dex file. With SWITCH
 * as 0, nothing runs, and each line on stdin unloads the dex file or loads it again.
 */
#include <link.h>
#include <stdlib.h>

#include "art_library.h"
#include "formats.h"

#ifdef __aarch64__
#include "art_host_arm64.h"
#else
#include "art_host_x86_64.h"
#endif

static const char *handler_pc, *bytecode;
static void *compiled;

/* It spoils the interpreters' registers, so a walk must find where they were saved. */
__attribute__((noipa)) static void spin(void)
{
	dprintf(1, "ready\n");
	for (;;)
		SPOIL_REGISTERS();
}

__attribute__((noipa)) static void interpret(void)
{
	call_from_interpreter(handler_pc, bytecode, compiled, spin);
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
	__builtin___clear_cache(compiled, (char *)compiled + sizeof(compiled_code));
	make_symfile(&file, "com.example.Demo.compiled", (uintptr_t)compiled,
		     sizeof(compiled_code) - 1, FRAME);
	describe_compiled_code(&file.frames);
	entry[2] = (uintptr_t)&file;
	entry[3] = sizeof(file);
	descriptor[2] = (uintptr_t)entry;
}

int main(int argc, char **argv)
{
	void (*run_switch)(void *context, void (*body)(void), const void *dex_pc);
	void *art = argc == 7 ? load_art(argv[1], argv[2]) : NULL;
	struct link_map *library;

	if (!art || dlinfo(art, RTLD_DI_LINKMAP, &library))
		return 2;
	compile(art);
	list_dex(art, 1);
	if (!strtoul(argv[3], NULL, 0)) {
		for (int loaded = 0; getchar() != EOF; loaded = !loaded)
			list_dex(art, loaded);
		return 0;
	}
	run_switch = (void *)(library->l_addr + strtoul(argv[3], NULL, 0));
	handler_pc = (char *)(library->l_addr + strtoul(argv[4], NULL, 0));
	bytecode = dex.begin + strtoul(argv[6], NULL, 0);
	run_switch(NULL, interpret, dex.begin + strtoul(argv[5], NULL, 0));
	return 0;
}
