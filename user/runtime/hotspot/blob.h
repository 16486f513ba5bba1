/* The blobs of the code cache: compiled methods, the interpreter and stubs. */
#pragma once

#include "runtime/hotspot/vm.h"

#define BLOB_SIZE_LIMIT (1U << (32 - HOTSPOT_ROW_SHIFT))

/* Offsets count from `address`. */
struct blob {
	u64 address;
	u32 identity;
	u32 code_start, code_end;
	u32 frame_words;
	bool is_nmethod;
	u8 level; /* an nmethod's tier: 0 for a native method's glue, 1 to 3 for C1, 4 for C2 */
	u8 header[HOTSPOT_BLOCK_BYTES]; /* from the start of its block */
};

/* False unless a live blob is there. */
bool blob_read(const struct vm *vm, u64 address, struct blob *out);
/* The blob that holds `pc`. */
bool blob_find(const struct vm *vm, u64 pc, struct blob *out);
/* Whether it has not been freed since it was read. */
bool blob_is_alive(const struct vm *vm, const struct blob *blob);
void blob_each(const struct vm *vm, void (*visit)(void *arg, const struct blob *blob), void *arg);

/* A field of its header, by its names for vmstructs_find(); 0 if there is none. */
u64 blob_field(const struct vm *vm, const struct blob *blob, const char *names, size_t size);
/* A place that older VMs keep as an address and newer ones as an offset from `base`, or back. */
u32 blob_place(const struct vm *vm, const struct blob *blob, const char *address_names,
	       const char *offset_names, size_t offset_size, u32 base);

#define BLOB_NAME_SIZE 96
/* The VM's name for it, or "". */
void blob_name(const struct vm *vm, const struct blob *blob, char name[BLOB_NAME_SIZE]);
/* Its bytes from `address` to the end of its code, which the caller frees, or NULL. */
u8 *blob_bytes(const struct vm *vm, const struct blob *blob);
