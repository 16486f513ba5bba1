/* A streaming reader of .eh_frame and .debug_frame: one FDE and one row at a time. */
#pragma once

#include "arch/dwarf_row.h"
#include "object/elf_file.h"

struct frame_cie {
	u64 offset; /* in the section, plus one */
	u64 code_alignment;
	s64 data_alignment;
	u8 encoding;
	bool has_data;
	struct frame_row initial;
};

struct frame_section {
	struct blob bytes;
	u64 address;
	u64 text_address; /* what DW_EH_PE_textrel counts from */
	bool is_debug;
	bool ends_at_terminator;  /* `bytes` runs on past the section */
	struct frame_cie cies[4]; /* the last ones used */
	u32 cies_read;
};

struct frame_fde {
	u64 start, end;
	u32 offset; /* in the section */
};

/* These leave an empty section where the file has none. `file` may be NULL. */
void frame_section_init_eh(struct frame_section *section, const struct elf_file *file);
void frame_section_init_debug(struct frame_section *section, const struct elf_file *file);
void frame_section_deinit(struct frame_section *section);

/* The next sound FDE from `*position`, which starts at 0. */
bool frame_section_next(struct frame_section *section, u64 *position, struct frame_fde *fde);

/* Calls `visit` with the address at which each row of an FDE begins, in rising order. */
void frame_section_rows(struct frame_section *section, u32 fde_offset,
			void (*visit)(void *arg, u64 address, const struct frame_row *row),
			void *arg);
