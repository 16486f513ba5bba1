/* CPython's three encodings of the table from instructions to source lines. */
#pragma once

#include "base/cursor.h"

/*
 * The line of an instruction, as a frame of release 3.`minor` counts it: in bytes, but in 3.10 in
 * words. It is 0 where the compiler gave it none, or the table is too short.
 */
u32 cpython_line_at(u8 minor, struct cursor table, u32 first_line, u32 instruction);
