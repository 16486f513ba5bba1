/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The frames of ART's interpreters. `frame.address` is that of a bytecode in a loaded dex file. */
#pragma once

#include "arch.h"

#ifdef ARCH_X86_64
#include "arch/x86_64/art_frames.h"
#endif

enum art_frame_kind {
	ART_FRAME_BYTECODE, /* the one that is running */
	ART_FRAME_METHOD,   /* the method's first: the switch interpreter tells no more */
};
