/* Names, files, lines and inlined methods for OpenJ9's frames. */
#pragma once

#include "runtime/openj9/vm.h"

/* Each is false, and adds nothing, if the method is no longer the one that was sampled. */
bool j9_name_interpreted(const struct j9 *vm, const struct frame *frame, struct symbol_list *out);
bool j9_name_compiled(const struct j9 *vm, const struct frame *frame, struct symbol_list *out);
