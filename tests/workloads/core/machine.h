/* Chooses the assembly of the core workloads. */
#pragma once

#ifdef __aarch64__
#include "machine_arm64.h"
#else
#include "machine_x86_64.h"
#endif
