/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How Go passes arguments on arm64. */
#pragma once

/* The registers of a Go function's first five arguments. */
#define GO_ARGUMENT(i) REG_X(i)
/* Go code keeps the current goroutine here. */
#define GO_GOROUTINE_REGISTER REG_X(28)
/* Only a program that uses cgo has it in a thread-local variable too. */
#define GO_ALWAYS_USES_TLS false
