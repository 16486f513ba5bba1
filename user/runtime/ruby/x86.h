/* Finds, by its machine code, what a stripped Ruby does not name, and where YJIT writes. */
#pragma once

#include "target/process.h"

typedef VEC(u64) ruby_addresses;

/* vm_exec and vm_exec_core, at their addresses in the object. */
bool ruby_find_loop(struct object *object, struct code_range *exec, struct code_range *loop);

/* Appends the addresses in the object that may be ruby_global_symbols.ids. */
void ruby_find_symbol_tables(struct object *object, ruby_addresses *out);

/* Whether this is where YJIT's memory starts, and YJIT has compiled something. */
bool ruby_is_yjit_start(const struct memory *memory, u64 address);
