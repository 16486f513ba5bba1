/* Writes what a JIT writes: jitdump records, an .eh_frame, and a symbol file for debuggers. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "machine.h"

/*
 * The CFI of a function that lowers sp with its first 4 bytes, and raises it just before it
 * returns. It is shorter than 64 bytes, and its frame than 120.
 */
struct eh_frame {
	uint8_t cie[24];
	uint32_t length, cie_pointer;
	int32_t start;
	uint32_t size;
	uint8_t instructions[8];
	uint32_t end;
};

/* `distance` is from the code to where the result is said to lie. */
static inline struct eh_frame make_eh_frame(int32_t distance, uint32_t size, uint8_t frame)
{
	return (struct eh_frame){
		.cie = { CIE_BYTES },
		.length = 20,
		.cie_pointer = 28,
		.start = -distance - (int32_t)offsetof(struct eh_frame, start),
		.size = size,
		.instructions = { 0, 0x40 + 4, 0x0e, frame + ENTRY_HEIGHT,
				  0x40 + size - 4 - RETURN_SIZE, 0x0e, ENTRY_HEIGHT },
	};
}

struct gdb_entry {
	struct gdb_entry *next, *previous;
	const void *file;
	uint64_t size;
};

struct gdb_descriptor {
	uint32_t version, action;
	struct gdb_entry *relevant, *first;
};

struct symfile {
	Elf64_Ehdr header;
	Elf64_Shdr sections[5];
	Elf64_Sym symbols[2];
	struct eh_frame frames;
	char strings[100];
};

static inline void make_symfile(struct symfile *file, const char *name, uint64_t start,
				uint32_t size, uint8_t frame)
{
	static const char names[] = "\0.text\0.eh_frame\0.symtab\0.strtab";

	*file = (struct symfile){
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = JIT_MACHINE,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct symfile, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 5,
			    .e_shstrndx = 4 },
		.sections[1] = { 1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, start, .sh_size = size },
		.sections[2] = { 7, SHT_PROGBITS, SHF_ALLOC, start + 64,
				 offsetof(struct symfile, frames),
				 .sh_size = sizeof(file->frames) },
		.sections[3] = { 17, SHT_SYMTAB, 0, 0, offsetof(struct symfile, symbols),
				 sizeof(file->symbols), 4, 1, 8, sizeof(Elf64_Sym) },
		.sections[4] = { 25, SHT_STRTAB, 0, 0, offsetof(struct symfile, strings),
				 .sh_size = sizeof(file->strings) },
		.symbols[1] = { sizeof(names), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, start,
				size },
		.frames = make_eh_frame(64, size, frame),
	};
	memcpy(file->strings, names, sizeof(names));
	snprintf(file->strings + sizeof(names), sizeof(file->strings) - sizeof(names), "%s", name);
}

#define PUT(out, type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, out)

static inline void dump_header_for(FILE *out, uint32_t machine, uint64_t flags)
{
	PUT(out, uint32_t, 0x4a695444, 1, 40, machine, 0, 0);
	PUT(out, uint64_t, 0, flags);
}

static inline void dump_header(FILE *out, uint64_t flags)
{
	dump_header_for(out, JIT_MACHINE, flags);
}

static inline void dump_record(FILE *out, uint32_t type, size_t body_size, uint64_t time)
{
	PUT(out, uint32_t, type, 16 + body_size);
	PUT(out, uint64_t, time);
}

static inline void dump_load(FILE *out, uint64_t time, const char *name, uint64_t start,
			     const void *code, size_t size)
{
	dump_record(out, 0, 40 + strlen(name) + 1 + size, time);
	PUT(out, uint64_t, 0, start, start, size, 0);
	fwrite(name, strlen(name) + 1, 1, out);
	fwrite(code, size, 1, out);
}

static inline void dump_move(FILE *out, uint64_t time, uint64_t from, uint64_t to, size_t size)
{
	dump_record(out, 1, 48, time);
	PUT(out, uint64_t, 0, to, from, to, size, 0);
}

/* Line `line` begins at `first`, and the next one at `second`. */
static inline void dump_lines(FILE *out, uint64_t start, const char *file, uint32_t line,
			      uint64_t first, uint64_t second)
{
	dump_record(out, 2, 16 + 16 + strlen(file) + 1 + 16 + 2, 0);
	PUT(out, uint64_t, start, 2, first, line);
	fwrite(file, strlen(file) + 1, 1, out);
	PUT(out, uint64_t, second, line + 1);
	fwrite("\xff", 2, 1, out);
}

static inline void dump_unwinding(FILE *out, uint32_t size, uint8_t frame)
{
	struct eh_frame frames = make_eh_frame((int32_t)(size + 7) & ~7, size, frame);

	dump_record(out, 4, 24 + sizeof(frames) + 8, 0);
	PUT(out, uint64_t, sizeof(frames) + 8, 8, 0);
	fwrite(&frames, sizeof(frames), 1, out);
	PUT(out, uint64_t, 0);
}
