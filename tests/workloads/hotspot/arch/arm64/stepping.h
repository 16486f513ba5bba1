/* What single steps leave behind on arm64. */
#pragma once

#include <sys/types.h>

/* Nothing: a program can neither see nor save the flag that makes it step. */
static inline void end_stepping(pid_t tid __attribute__((unused)))
{
}
