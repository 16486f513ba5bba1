/* The pointers that the dynamic loader writes into a file's data. */
#pragma once

#include "object/elf_file.h"

typedef void relocation_visitor(void *arg, const Elf64_Rela *relocation);

/* Calls `visit` for each, but for those in the packed form. */
void relocations_each(const struct elf_file *file, relocation_visitor *visit, void *arg);
/* Writes those that lead into the file itself into `bytes`, which were read from `address`. */
void relocations_apply_relative(const struct elf_file *file, u64 address, struct blob *bytes);
