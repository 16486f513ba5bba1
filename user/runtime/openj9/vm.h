/* One running OpenJ9 VM: its layouts and the tables of its step. */
#pragma once

#include "openj9.h"
#include "runtime/common/reader.h"
#include "runtime/openj9/ddr.h"
#include "target/process.h"

/* The writable segment of libj9vm, at its address in the file. */
struct j9_variables {
	u64 start, size;
};

struct j9 {
	struct process *process;
	struct reader *reader;
	struct object *library; /* libj9vm */
	u64 bias;
	struct j9_variables variables;
	struct ddr ddr;
	struct openj9_tables tables;
};

struct j9_variables j9_find_variables(struct object *library);

/*
 * The caller has set the members before `ddr`, and cleared the others. The result is as for a
 * runtime's `attach`.
 */
int j9_init(struct j9 *vm, const char *library_path, char **why);
void j9_deinit(struct j9 *vm);
/* Brings the tables up to date with what a VM makes after it has started. */
void j9_read_late_fields(struct j9 *vm);

/* Each of these is 0 for what the blob does not have, or for a `base` of 0. */
u64 j9_size(const struct j9 *vm, const char *type);
u64 j9_constant(const struct j9 *vm, const char *name);
u64 j9_address(const struct j9 *vm, u64 base, const char *type, const char *field);
/* A failed read is noted in the reader. */
u64 j9_field(const struct j9 *vm, u64 base, const char *type, const char *field, size_t size);

#define j9_pointer(vm, base, type, field) j9_field(vm, base, type, field, sizeof(u64))
#define j9_global(vm, field) j9_pointer(vm, (vm)->tables.vm, "J9JavaVM", field)
