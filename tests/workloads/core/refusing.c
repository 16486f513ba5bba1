/*
 * refusing ERRNO NUMBER... -- COMMAND...: runs the command where those system calls fail with that
 * error, as they do on an old kernel and in many containers.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void refuse(unsigned number, unsigned error)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(steps[0]), steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
}

int main(int argc, char **argv)
{
	int next = 2;

	for (; next < argc && strcmp(argv[next], "--") != 0; next++)
		refuse(strtoul(argv[next], NULL, 10), strtoul(argv[1], NULL, 10));
	if (++next >= argc)
		errx(2, "no command");
	execvp(argv[next], argv + next);
	err(127, "%s", argv[next]);
}
