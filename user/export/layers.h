/* Whose code a frame is: the kernel's, a runtime's, a library's or the program's own. */
#pragma once

#include "base/symbol.h"

/* What `--hide` can fold into its callers. */
#define LAYER_KERNEL 1
#define LAYER_NATIVE 2
#define LAYER_RUNTIME 4 /* a VM's own machine code: its C functions, stubs and builtins */
#define LAYER_ALL (LAYER_KERNEL | LAYER_NATIVE | LAYER_RUNTIME)

/* A VM's C function is both native and the runtime's. Managed functions and markers are in none. */
unsigned frame_layers(const struct symbol *frame);

/* Adds the layers of a list such as "kernel,native". False if it names none, or an unknown one. */
bool layers_from_text(const char *list, unsigned *layers);
/* The reverse. The caller frees it. */
char *layers_text(unsigned layers);

/* A function in Java, Python or the like, as opposed to a runtime's stub or a marker. */
static inline bool frame_is_managed_function(const struct symbol *frame)
{
	return language_is_managed(frame->language) && !frame_layers(frame);
}
