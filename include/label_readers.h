/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The runtimes whose threads have labels. */
#pragma once

/*
 * X(OWNER, reader) stands for one. OWNER is from runtimes.h, and bpf/unwind/labels.h describes the
 * reader. Where a sample has no room for all labels, those of the earlier lines are kept.
 */
#define LABEL_READERS(X) X(GO, go_read_labels)
