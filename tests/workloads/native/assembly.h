/* Chooses the inline assembly of the native workloads. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>

#ifdef __aarch64__
#include "assembly_arm64.h"
#else
#include "assembly_x86_64.h"
#endif
