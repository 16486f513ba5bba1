/* This architecture's instructions as text. */
#pragma once

#include <capstone/capstone.h>

#include "types.h"

/* Opens Capstone for this architecture. The caller closes it with cs_close(). */
bool arch_open_disassembler(csh *out);

/*
 * The size of a frame, with its frame record, if this line of HotSpot's <opto_assembly> is the
 * instruction that creates it. Otherwise 0.
 */
u32 arch_opto_frame_size(const char *line);
