/*
 * Chooses the machine code of the toy JITs. Each architecture has:
 *
 *   JIT_MACHINE       its ELF e_machine
 *   CIE_BYTES         a CIE of 24 bytes, with the rule of a function's entry
 *   RETURN_SIZE       the size of a return instruction
 *   ENTRY_HEIGHT      what a call pushes
 *   FRAME             the bytes by which `without_pointer` lowers sp, with its first 4 bytes
 *   with_pointer, without_pointer
 *                     functions that spin for a while, with a frame pointer and without
 *   read_cycles()     the counter by which a jitdump may date its records
 */
#pragma once

#include <elf.h>
#include <stdint.h>

#ifdef __aarch64__
#include "machine_arm64.h"
#else
#include "machine_x86_64.h"
#endif
