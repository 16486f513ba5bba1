/* The parts of the blobs that hold many: the interpreter's codelets, and the VM's routines. */
#pragma once

#include "runtime/hotspot/blob.h"

struct stub_part {
	u64 start, end;
	char name[BLOB_NAME_SIZE];
};

typedef VEC(struct stub_part) part_list;

/* Appends the codelets that have been generated so far, in order. */
void stubs_read_codelets(const struct vm *vm, part_list *out);
/* Appends the routines, sorted. A stripped VM gives none: its tables do not list them. */
void stubs_read_routines(const struct vm *vm, part_list *out);
