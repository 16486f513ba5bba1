/*
 * The sections of DWARF that tell of lines and inlined calls, as an ELF image in memory for libdw.
 * Given a file itself, libdw would also read the other sections, fail in silence on those packed
 * with zstd, and open and map whatever paths the file names.
 */
#pragma once

#include <elfutils/libdw.h>

#include "object/elf_file.h"

/* The most that an object's DWARF may take in memory. */
#define DWARF_SIZE_LIMIT (512ULL << 20)

enum dwarf_part {
	PART_INFO,
	PART_ABBREV,
	PART_STR,
	PART_STR_OFFSETS,
	PART_RNGLISTS,
	PART_ADDR,
	PART_RANGES,
	PART_LINE,
	PART_LINE_STR,
	PART_COUNT,
	/* These say where variables are, and are read only on request. */
	PART_LOC = PART_COUNT,
	PART_LOCLISTS,
	PART_COUNT_WITH_LOCATIONS,
};

struct dwarf_image {
	u8 *bytes;
	size_t size;
	struct blob parts[PART_COUNT_WITH_LOCATIONS]; /* within `bytes` */
	Elf *elf;
	Dwarf *dwarf;
};

/* The section that holds a part, or NULL. `suffix` is "", or ".dwo" in a file of split units. */
const Elf64_Shdr *dwarf_part_section(const struct elf_file *file, enum dwarf_part part,
				     const char *suffix);
/* The size of all parts, decompressed. Past DWARF_SIZE_LIMIT it is not exact. */
u64 dwarf_parts_size(const struct elf_file *file, const char *suffix);

/* These are false if a part cannot be read or libdw refuses it. Deinit the image either way. */
bool dwarf_image_init(struct dwarf_image *image, const struct elf_file *file, bool with_locations);
bool dwarf_image_init_copy(struct dwarf_image *image, const struct blob parts[PART_COUNT]);
void dwarf_image_deinit(struct dwarf_image *image);
