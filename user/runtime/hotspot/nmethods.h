/* Names compiled frames, with what is inlined in them, by the compiler's debug information. */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/methods.h"

struct nmethods {
	const struct vm *vm;
	struct methods *methods;
	struct code_cache known; /* by address and compile id; clear it when `methods` is cleared */
};

void nmethods_init(struct nmethods *nmethods, struct methods *methods);

/* Adds the names of a HOTSPOT_COMPILED or HOTSPOT_WRAPPER frame. False if its code is gone. */
bool nmethods_symbolize(struct nmethods *nmethods, const struct frame *frame,
			struct symbol_list *out);

/* The method that a live nmethod was compiled from, or NULL. */
const struct method *nmethod_method(struct methods *methods, const struct blob *blob);
