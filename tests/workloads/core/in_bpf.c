/*
 * in_bpf MILLISECONDS NAME...: for each name in turn, loads a BPF program of that name, spends that
 * much CPU time in it, and unloads it. The thread has the program's name meanwhile.
 */
#include <err.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../native/spin.h"

#define LENGTH 2000

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH] = { { BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insns = (uintptr_t)code,
				.insn_cnt = LENGTH,
				.license = (uintptr_t) "BSD" };

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	strncpy(attr.prog_name, name, sizeof(attr.prog_name) - 1);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static void run(int program)
{
	char packet[64] = "";
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 1000;
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
		err(1, "cannot run the program");
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		int program = load(argv[i]);

		if (program < 0)
			err(1, "cannot load a program");
		pthread_setname_np(pthread_self(), argv[i]);
		REPEAT_FOR(atol(argv[1]), 1, run(program));
		close(program);
	}
	return 0;
}
