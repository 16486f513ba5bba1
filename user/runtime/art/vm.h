/* The state of one ART process, which the parts of this runtime share. */
#pragma once

#include "art.h"
#include "runtime/art/dex_list.h"
#include "runtime/art/methods.h"

#define IMAGE_VERSION_SIZE 4

/* What libart's file tells. Addresses are the file's own, and 0 if the symbol is missing. */
struct art_library {
	u64 dex_descriptor, jit_descriptor, runtime_slot;
	char image_version[IMAGE_VERSION_SIZE]; /* changes with every release; "" if unknown */
};

struct art {
	struct process *process;
	const struct art_library *library;
	struct object *object;
	u64 bias;
	struct reader reader;
	struct dex_list dex_files;
	struct jit_methods jit_methods;
	struct art_tables tables;
	u32 mappings_seen;
	bool has_advised;
};

/* Names a frame that the step has pushed. */
enum naming art_name_frame(struct art *art, const struct frame_query *query,
			   struct symbol_list *out);
