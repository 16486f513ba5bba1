/* What single steps leave behind on x86-64. */
#pragma once

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define TRAP_FLAG 0x100

/* Stepping over the JVM's pushf and popf leaves the trap flag set as if it were the JVM's own. */
static inline void end_stepping(pid_t tid)
{
	size_t at = offsetof(struct user_regs_struct, eflags);

	ptrace(PTRACE_POKEUSER, tid, at, ptrace(PTRACE_PEEKUSER, tid, at, NULL) & ~TRAP_FLAG);
}
