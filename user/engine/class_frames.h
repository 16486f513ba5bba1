/* Names the frames with FRAME_CLASS, by which a hook leaves it to the host to read a class. */
#pragma once

#include "target/process.h"

/* A mapping of the file whose code or data holds the frame's address, or NULL. */
const struct mapping *class_frame_mapping(const struct frame *frame, const struct process *process);
/* Adds one name, which is "" if the class is not known. `object` may be NULL. */
void class_frame_name(const struct frame *frame, struct object *object, u64 address,
		      struct symbol_list *out);
