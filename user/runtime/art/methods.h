/* ART 11's records of methods: where an ArtMethod is defined, and which one owns some JIT code. */
#pragma once

#include "runtime/common/reader.h"

struct method_id {
	u64 dex_start; /* the address of its dex file */
	u32 index;     /* in that file's method ids */
};

/* False if it cannot be read. The caller checks that a listed dex file starts at that address. */
bool method_identify(struct reader *reader, u64 method, struct method_id *out);

/* Set the first member. The others are found when they are first needed. */
struct jit_methods {
	u64 runtime_slot; /* the address of art::Runtime::instance_ */
	u64 code_cache;
	u64 searched_at;
};

/* The ArtMethod of the code at `code`, in the JIT's memory from `start` to `end`; or 0. */
u64 jit_methods_find(struct jit_methods *methods, struct reader *reader, u64 start, u64 end,
		     u64 code);
