/* Chooses the functions whose CFI is worth an audit. Auditing all takes ten times as long. */
#pragma once

#include "object/cfi_audit.h"

/* What an FDE says. */
struct described_rows {
	cfi_row_list rows;
	bool saves_scratch; /* frame_row_saves_scratch() holds for one of them */
};

struct cfi_triage {
	const struct elf_file *file;
	struct blob window; /* the code from `window_start` on */
	u64 window_start;
	u64 suspect_bytes_left, other_bytes_left;
	bool checks_prologues, seeks_switches;
	int neighbours_left; /* so many of the next functions are suspect too */
	VEC(u64) pointed_to; /* sorted */
};

void cfi_triage_init(struct cfi_triage *triage, const struct elf_file *file);
void cfi_triage_deinit(struct cfi_triage *triage);

/* Audits the function if it is chosen. Functions must come in the order of their addresses. */
void cfi_triage_function(struct cfi_triage *triage, struct address_range function,
			 struct described_rows *described);
