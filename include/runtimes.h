/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registry of runtimes: the only list of them. */
#pragma once

#include "arch.h"

#include ARCH_HEADER(ports.h)

/*
 * The line of a runtime that some architecture lacks begins with OWNER_PORT, which each ports.h
 * defines as one of these two. Where it is NOT_PORTED, the Makefile leaves out all files that have
 * the runtime's name in their path, and builds user/runtime/NAME/unported.c instead.
 */
#define PORTED(X, ...) X(__VA_ARGS__)
#define NOT_PORTED(X, number, owner, name, ...)                                                    \
	X(number, owner, name, native_step, no_rescue, no_copy, no_copy)

/*
 * X(number, OWNER, name, step, rescue, copy_frames, copy_names) stands for one runtime. The order
 * of the lines means nothing.
 *
 *   number  The value of OWNER_<OWNER>. Captures store it, so a new runtime takes the next one.
 *   name    Its folder in user/runtime/, which defines `const struct runtime_ops name_runtime`.
 *   step    The function in bpf/unwind/ that leaves a frame in its code ranges.
 *   rescue  One that may take a walk up again where native code has ended it, or `no_rescue`.
 *   copy_frames, copy_names
 *           The two functions that bpf/copy/copy.h describes. Either may be `no_copy`.
 */
#define RUNTIMES(X)                                                                                \
	X(1, JIT, jit, native_step, no_rescue, no_copy, no_copy)                                   \
	X(2, ART, art, art_step, no_rescue, no_copy, no_copy)                                      \
	X(3, HOTSPOT, hotspot, hotspot_step, hotspot_rescue, hotspot_copy_frames,                  \
	  hotspot_copy_names)                                                                      \
	OPENJ9_PORT(X, 4, OPENJ9, openj9, openj9_step, openj9_rescue, openj9_copy_frames, no_copy) \
	X(5, CPYTHON, cpython, cpython_step, no_rescue, cpython_copy_frames, cpython_copy_names)   \
	X(6, V8, v8, v8_step, v8_rescue, v8_copy_frames, v8_copy_names)                            \
	X(7, RUBY, ruby, ruby_step, no_rescue, ruby_copy_frames, ruby_copy_names)                  \
	X(8, GO, go, native_step, no_rescue, no_copy, no_copy)                                     \
	X(9, OTEL, otel, native_step, no_rescue, no_copy, no_copy)
