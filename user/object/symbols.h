/*
 * An object's symbol tables, by name and by address. Only small indexes stay in memory; a name is
 * read from the file when it is wanted.
 */
#pragma once

#include "object/internal.h"

struct symbols;
struct symbol_table;

void symbols_destroy(struct symbols *symbols);
size_t symbols_memory(const struct symbols *symbols);
/* Whether addresses can be named with no more reading. */
bool symbols_are_indexed(const struct symbols *symbols);

const struct symbol_table *symbols_dynamic_table(struct object *object);

/* The demangled name of the function at an address, which the caller frees; or NULL. */
char *symbols_name_at(struct object *object, u64 address, struct address_range *bounds);
/* Where that function begins. 0 in a clone such as f.cold, which is not a function of its own. */
u64 symbols_entry_at(struct object *object, u64 address);
/* Calls `visit` with the address of each function that has a symbol. */
void symbols_each_function(struct object *object,
			   void (*visit)(void *arg, u64 address, bool is_global), void *arg);
