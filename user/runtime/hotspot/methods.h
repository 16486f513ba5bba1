/* The names and lines of Java methods. What was read once is kept: classes get unloaded. */
#pragma once

#include "runtime/common/code_cache.h"
#include "runtime/hotspot/vm.h"

struct line_entry {
	u32 bci, line;
};

struct method {
	char *name; /* java.util.HashMap.get */
	char *file; /* or NULL */
	VEC(struct line_entry) lines;
	bool hidden;
};

struct methods {
	const struct vm *vm;
	struct code_cache known;   /* by address and fingerprints */
	struct code_cache classes; /* those that are never unloaded, by address */
};

void methods_init(struct methods *methods, const struct vm *vm);
/* Forgets all methods. It can be used again afterwards. */
void methods_clear(struct methods *methods);
size_t methods_memory(const struct methods *methods);

/* The method that is at `address` now, or NULL. It lasts until methods_clear(). */
const struct method *methods_read(struct methods *methods, u64 address);
/* The one that was there with these values of hotspot_fingerprint(), or NULL if it is gone. */
const struct method *methods_recall(struct methods *methods, u64 address, u32 fingerprint,
				    u32 class_fingerprint);

/* Fills in what the method gives of a frame's name; `bci` is negative before its first bytecode. */
void method_describe(const struct method *method, s32 bci, struct symbol *symbol);
