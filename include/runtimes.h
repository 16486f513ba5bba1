/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The registry of runtimes. X(OWNER, name, step) stands for OWNER_<OWNER>, `name_runtime` in
 * user/runtime/name/ and the step that runs in its code ranges. Where two runtimes claim one
 * address, the higher owner wins.
 */
#pragma once

#define RUNTIMES(X)                                                                                \
	X(JIT, jit, native_step)                                                                   \
	X(ART, art, art_step)                                                                      \
	X(HOTSPOT, hotspot, hotspot_step)                                                          \
	X(OPENJ9, openj9, openj9_step)                                                             \
	X(CPYTHON, cpython, cpython_step)                                                          \
	X(V8, v8, v8_step)                                                                         \
	X(RUBY, ruby, ruby_step)

/* X(OWNER, function): a runtime that may take a walk up again where native code has ended it. */
#define RESCUERS(X) X(HOTSPOT, hotspot_rescue) X(OPENJ9, openj9_rescue) X(RUBY, ruby_rescue)
