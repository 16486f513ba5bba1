/* The names and lines of Java methods. What was read once is kept: classes get unloaded. */
#pragma once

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
	struct hashmap known;	/* by address and prints */
	struct hashmap classes; /* those that are never unloaded, by address */
};

void methods_deinit(struct methods *methods);

/* The method that is at `address` now, or NULL. It lasts as long as `methods`. */
const struct method *methods_read(struct methods *methods, u64 address);
/* The one that was there with these prints (see hotspot_print()), or NULL if it is gone. */
const struct method *methods_recall(struct methods *methods, u64 address, u32 print,
				    u32 class_print);

/* Fills in what the method gives of a frame's name; `bci` is negative before its first bytecode. */
void method_describe(const struct method *method, s32 bci, struct symbol *symbol);
