/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Copies what names a Ruby frame. Both functions overwrite the views of the body and the label. */
#pragma once

#include "copy/copy.h"
#include "unwind/ruby_step.h"

#define copy_view(w, name, address) copy_and_read(w, address, view(w, name))

/* An instruction sequence, with its labels, its file and its lines. */
int ruby_copy_iseq(struct walk *w, u64 iseq);
/* The name of a method's class and, if `id` is not 0, the method's own. */
int ruby_copy_method(struct walk *w, u64 owner, u64 id);
