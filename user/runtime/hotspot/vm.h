/*
 * One JVM, as its own tables describe it. What it can do decides how it is read, never its version;
 * the versions in comments only tell where each case is found.
 */
#pragma once

#include "base/cursor.h"
#include "hotspot.h"
#include "runtime/hotspot/forwarding.h"
#include "runtime/hotspot/vmstructs.h"
#include "target/process.h"

struct code_heap {
	u64 address; /* of the CodeHeap */
	u64 start, end;
};

struct pc_desc_format {
	u32 size, offset_at, scope_at;
};

/* What libjvm's file tells. The addresses are the file's own. */
struct vm_library {
	struct vmstructs_exports exports;
	u64 routine_list; /* StubCodeDesc::_list; 0 in a stripped library */
};

struct vm {
	struct process *process;
	struct reader *reader;
	const struct vm_library *library;
	u64 bias;
	struct vmstructs structs;
	struct hotspot_tables tables; /* what is published, or about to be */
	struct code_heap heaps[HOTSPOT_MAX_HEAPS];
	size_t heap_count;
	struct pc_desc_format pc_desc;
	struct forwarding forwarding;
	u64 flag_table;		 /* where the library lists its flags */
	bool describes_all_code; /* -XX:+DebugNonSafepoints, when the VM was attached */
	bool inlines;		 /* -XX:+Inline */
	bool zero_free_streams;	 /* compressed streams never hold the byte 0 (JDK 20 on) */
};

/* On failure these give a sentence in `*why`. -EAGAIN is for a VM that is still starting. */
int vm_read_library(struct object *object, struct vm_library *out, char **why);
/*
 * The caller has set the first four members of `vm`, and cleared the others. It succeeds as soon as
 * the VM has generated any code, which is well before it runs Java.
 */
int vm_init(struct vm *vm, char **why);
void vm_deinit(struct vm *vm);
/* Adds to `tables` what Java frames need. False while the VM has loaded no class. */
bool vm_read_state(struct vm *vm);

/* The address of one of the counters that jstat shows, or 0. */
u64 vm_find_counter(const struct vm *vm, const char *wanted);
/* Adds the counters of compiles and unloaded classes to `tables`. False if there are none yet. */
bool vm_find_counters(struct vm *vm);

/* A field of `size` bytes, by its names for vmstructs_find(); 0 if there is none. */
u64 vm_field(const struct vm *vm, u64 object, const char *names, size_t size);
#define vm_pointer(vm, object, names) vm_field(vm, object, names, 8)
#define vm_static(vm, names, size) vm_field(vm, 0, names, size)
#define vm_has(vm, names) vmstructs_has(&(vm)->structs, names)
#define vm_constant(vm, names) vmstructs_get(&(vm)->structs, names)
#define vm_flag(vm, name) (vmstructs_flag(&(vm)->structs, (vm)->reader, name, 1, 0) != 0)

/* The tables describe handles from the release in which a thread's object got one. */
#define vm_threads_have_handles(vm) vm_has(vm, "OopHandle::_obj")
/* Monitors got handles to their objects in the release that stopped making them in blocks, 16. */
#define vm_monitors_have_handles(vm)                                                               \
	(!vm_has(vm, "ObjectSynchronizer::gBlockList|ObjectSynchronizer::g_block_list"))

/* The text of a Symbol, which the caller frees, or NULL. */
char *vm_symbol(const struct vm *vm, u64 symbol);
/* The same for the Symbol at an index of a ConstantPool. */
char *vm_pool_symbol(const struct vm *vm, u64 pool, u32 index);
/* The next number of a compressed stream (unsigned5.hpp). */
u32 vm_stream_number(const struct vm *vm, struct cursor *stream);
