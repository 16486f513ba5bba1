/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the kernel and the host know of Go's goroutines (runtime/runtime2.go). */
#pragma once

#include "types.h"

/* Offsets in runtime.g that are the same in every release. */
#define GO_STACK_LOW 0
#define GO_STACK_HIGH 8
#define GO_THREAD 48
#define GO_SAVED_SP 56
#define GO_SAVED_PC 64
#define GO_SAVED_SELF 72

struct go_string {
	u64 address, size;
};

/* It is published only for a program that can set pprof labels. */
struct go_label_offsets {
	s64 tls;	       /* of the thread's runtime.g, from the thread pointer */
	u32 current_goroutine; /* in runtime.m */
	u32 labels;	       /* in runtime.g */
	u32 is_map;	       /* as before Go 1.24; else the labels are a slice */
};

struct walk;

/* Adds the pprof labels that a goroutine points to, as bpf/unwind/labels.h describes. */
int go_add_labels(struct walk *w, u64 set, u64 is_map);
