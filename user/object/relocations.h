/* The pointers that the dynamic loader writes into a file's data. */
#pragma once

#include "object/elf_file.h"

/* Writes those that lead into the file itself into `bytes`, which were read from `address`. */
void relocations_apply_relative(const struct elf_file *file, u64 address, struct blob *bytes);
