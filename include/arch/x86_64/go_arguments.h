/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How Go passes arguments on x86-64. */
#pragma once

/* The registers of a Go function's first five arguments. */
#define GO_ARGUMENT(i)                                                                             \
	((i) == 0 ? REG_AX : (i) == 1 ? REG_BX : (i) == 2 ? REG_CX : (i) == 3 ? REG_DI : REG_SI)
/* Go code keeps the current goroutine here. */
#define GO_GOROUTINE_REGISTER REG_14
/* It is in a thread-local variable too. */
#define GO_ALWAYS_USES_TLS true
