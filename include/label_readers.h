/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The runtimes whose threads have labels. */
#pragma once

/*
 * X(OWNER, reader) stands for one. OWNER is from runtimes.h, and bpf/unwind/labels.h describes the
 * reader. Where a sample has no room for all labels, those of the earlier lines are kept.
 */
#define LABEL_READERS(X) X(OTEL, otel_read_labels) X(GO, go_read_labels)

/*
 * These small readers are in every program. No guess tells which process needs one, and all its
 * walks would be deferred until the programs were loaded again.
 */
#define READERS_ALWAYS_LOADED (1U << OWNER_OTEL | 1U << OWNER_GO)
