/* Names the frames that V8's step pushes for JavaScript and other generated code. */
#pragma once

#include "runtime/v8/code_list.h"
#include "runtime/v8/wasm.h"

/* All that is kept of one process for that. It must not move. */
struct v8_names {
	struct reader reader, live_reader;
	struct v8_heap heap, live_heap;
	struct v8_copies copies;
	struct v8_code_list codes;
	struct v8_wasm wasm;
};

/*
 * `memory` has the kernel's copies laid over it while a frame is named, and `live` never has.
 * `bias` is that of the build's file in the process.
 */
void v8_names_init(struct v8_names *names, const struct v8_build *build, u64 bias,
		   const struct memory *memory, const struct memory *live);
void v8_names_deinit(struct v8_names *names);
/* Frees all copies. */
void v8_names_shrink(struct v8_names *names);
size_t v8_names_memory(const struct v8_names *names);

enum naming v8_name_frame(struct v8_names *names, const struct frame_query *query,
			  struct symbol_list *out);
