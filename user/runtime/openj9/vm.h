/* One running OpenJ9 VM: its layouts and the tables of its step. */
#pragma once

#include "openj9.h"
#include "runtime/openj9/ddr.h"
#include "target/process.h"

struct j9 {
	struct process *process;
	const struct memory *memory;
	struct object *library; /* libj9vm */
	u64 bias;
	struct ddr ddr;
	struct openj9_tables tables;
};

/* As for a runtime's `attach`. */
int j9_init(struct j9 *vm, struct process *process, const struct mapping *mapping, char **why);
void j9_deinit(struct j9 *vm);
/* Brings the tables up to date with what a VM makes after it has started. */
void j9_read_late_fields(struct j9 *vm);

/* Each of these is 0 for what the blob does not have, or what cannot be read. */
u64 j9_size(const struct j9 *vm, const char *type);
u64 j9_constant(const struct j9 *vm, const char *name);
u64 j9_address(const struct j9 *vm, u64 base, const char *type, const char *field);

#define j9_field(vm, base, type, field, size)                                                      \
	memory_uint((vm)->memory, j9_address(vm, base, type, field), size)
#define j9_pointer(vm, base, type, field) j9_field(vm, base, type, field, sizeof(u64))
#define j9_global(vm, field) j9_pointer(vm, (vm)->tables.vm, "J9JavaVM", field)
