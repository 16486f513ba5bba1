/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of Ruby's step share. */
#pragma once

#include "ruby.h"
#include "unwind/heap.h"

#define ruby_layout_of(w) walk_runtime_data(w, OWNER_RUBY, struct ruby_layout)

/* Moves from YJIT's code to the interpreter's function that entered it, and pushes no frame. */
int ruby_leave_yjit(struct walk *w);

INLINE bool ruby_in_interpreter(const struct ruby_layout *layout, u64 pc)
{
	return pc - layout->text_start < layout->text_end - layout->text_start;
}
