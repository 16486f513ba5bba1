/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The registry of runtimes. X(OWNER, name, step) stands for OWNER_<OWNER>, `name_runtime` in
 * user/runtime/name/ and the step that runs in its code ranges. Where two runtimes claim one
 * address, the higher owner wins.
 */
#pragma once

// clang-format off
#define RUNTIMES(X) \
	/* Perf maps, jitdumps and GDB's JIT interface */ \
	X(JIT, jit, native_step) \
	\
	/* Android */ \
	X(ART, art, art_step) \
	\
	/* Java */ \
	X(HOTSPOT, hotspot, hotspot_step) \
	/* Java, on a stack of its own */ \
	X(OPENJ9, openj9, openj9_step) \
	\
	/* Python */ \
	X(CPYTHON, cpython, cpython_step) \
	\
	/* JavaScript */ \
	X(V8, v8, v8_step) \
	\
	/* Ruby */ \
	\
	/* The end */

/* X(OWNER, function): a runtime that may take a walk up again where native code has ended it. */
#define RESCUERS(X) X(HOTSPOT, hotspot_rescue) X(OPENJ9, openj9_rescue)
// clang-format on
