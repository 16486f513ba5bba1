/* One ELF symbol table, read in pieces. */
#pragma once

#include "object/elf_file.h"

struct symbol_table {
	const struct elf_file *file;
	u64 symbols_at, count;
	u64 names_at, names_size;
	/* The file offsets of a dynamic table's companions, or 0. */
	u64 gnu_hash_at, hash_at, versions_at;
};

/* These leave an empty table where the file has none. `file` may be NULL. */
void symbol_table_init_static(struct symbol_table *table, const struct elf_file *file);
void symbol_table_init_dynamic(struct symbol_table *table, const struct elf_file *file);

bool symbol_table_get(const struct symbol_table *table, u64 index, Elf64_Sym *symbol);
/* Calls `visit` for each defined symbol with a name until it returns non-zero; returns that. */
int symbol_table_each(const struct symbol_table *table,
		      int (*visit)(void *arg, u32 index, const Elf64_Sym *symbol), void *arg);

/* The name at an offset, without "@VERSION". The caller frees it. */
char *symbol_table_name(const struct symbol_table *table, u32 offset);
/* All names, likewise. */
struct blob symbol_table_load_names(const struct symbol_table *table);
/* Whether the symbol at `index` is defined and has this name. */
bool symbol_table_matches(const struct symbol_table *table, u64 index, const char *name,
			  Elf64_Sym *symbol);
/* Whether it is kept only for old programs, as glibc's cfree is. */
bool symbol_table_is_old_version(const struct symbol_table *table, u64 index);

/* Looks a name up as the dynamic linker does, and prefers its default version. */
bool symbol_table_lookup(const struct symbol_table *table, const char *name, Elf64_Sym *symbol);
