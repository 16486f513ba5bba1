/*
 * Instructions as text. A recording or a log may come from another machine, so this knows every
 * architecture, whichever unspool runs on.
 */
#pragma once

#include <capstone/capstone.h>
#include <elf.h>

#include "types.h"

/* The `e_machine` of a recording that names none. */
#define UNNAMED_MACHINE EM_X86_64

struct disassembler {
	csh capstone;
	u32 alignment; /* of an instruction, in bytes */
};

/*
 * For the code of ELF files with this `e_machine`. Returns why it cannot be had, which the caller
 * frees, or NULL.
 */
char *disassembler_open(u16 machine, struct disassembler *out);
void disassembler_close(struct disassembler *disassembler);

/*
 * The size of a frame, with its frame record, if this line of HotSpot's <opto_assembly> tells it.
 * Otherwise 0.
 */
u32 opto_frame_size(const char *line);
