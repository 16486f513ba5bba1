/* The builtins of one file: their names, and their code. */
#pragma once

#include "runtime/v8/build.h"

#define V8_BUILTINS_SAMPLE_SIZE 64

struct v8_builtin {
	u64 start, end; /* in the file */
	char *name;	/* NULL in a stripped file */
};

struct v8_builtins {
	char *path;
	u64 start, size;
	u8 *code; /* with zeros after it, so that it is no shorter than a sample */
	VEC(struct v8_builtin) list; /* by address */
};

void v8_builtins_init(struct v8_builtins *builtins, struct object *object,
		      const struct v8_build *build);
void v8_builtins_deinit(struct v8_builtins *builtins);

/* Whether a builtin starts at `offset` from their start. */
bool v8_builtins_start_at(const struct v8_builtins *builtins, u64 offset);
/* Whether the instruction at `offset` is sure to have its return address at sp. */
bool v8_builtins_lack_frame(const struct v8_builtins *builtins, u64 offset);
/* Adds the name of the code at `offset` from their start, as that of any native function. */
void v8_builtins_name(const struct v8_builtins *builtins, u64 offset, struct symbol_list *out);
