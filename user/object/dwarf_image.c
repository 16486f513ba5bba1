#include "object/dwarf_image.h"

#include "arch/elf_machine.h"

#define NAME_SIZE 32

static const char *const part_names[PART_COUNT_WITH_LOCATIONS] = {
	[PART_INFO] = "info",	      [PART_ABBREV] = "abbrev",
	[PART_STR] = "str",	      [PART_STR_OFFSETS] = "str_offsets",
	[PART_RNGLISTS] = "rnglists", [PART_ADDR] = "addr",
	[PART_RANGES] = "ranges",     [PART_LINE] = "line",
	[PART_LINE_STR] = "line_str", [PART_LOC] = "loc",
	[PART_LOCLISTS] = "loclists",
};

/* The parts follow this. Section 0 is empty by rule, and section 1 holds the names. */
struct image_head {
	Elf64_Ehdr header;
	Elf64_Shdr sections[2 + PART_COUNT_WITH_LOCATIONS];
	char names[1 + PART_COUNT_WITH_LOCATIONS][NAME_SIZE];
};

const Elf64_Shdr *dwarf_part_section(const struct elf_file *file, enum dwarf_part part,
				     const char *suffix)
{
	char plain[NAME_SIZE], packed[NAME_SIZE];
	const Elf64_Shdr *found = NULL;

	snprintf(plain, sizeof(plain), ".debug_%s%s", part_names[part], suffix);
	snprintf(packed, sizeof(packed), ".zdebug_%s%s", part_names[part], suffix);
	/* Units of types may come first, each in a section of the same name. */
	vec_for_each(section, &file->sections) {
		const char *name = elf_file_section_name(file, section);

		if (section->sh_type != SHT_NOBITS && section->sh_size &&
		    !(section->sh_flags & SHF_GROUP) &&
		    (!strcmp(name, plain) || !strcmp(name, packed)))
			found = section;
	}
	return found;
}

static u64 part_size(const struct elf_file *file, enum dwarf_part part, const char *suffix)
{
	u64 size = elf_file_section_size(file, dwarf_part_section(file, part, suffix));

	return MIN(size, DWARF_SIZE_LIMIT + 1);
}

u64 dwarf_parts_size(const struct elf_file *file, const char *suffix)
{
	u64 total = 0;

	for (enum dwarf_part part = 0; part < PART_COUNT; part++)
		total += part_size(file, part, suffix);
	return total;
}

static Elf64_Ehdr image_header(void)
{
	return (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine_elf_number(),
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct image_head, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2 + PART_COUNT_WITH_LOCATIONS,
		.e_shstrndx = 1,
	};
}

/* Allocates the image for parts of the sizes that it has been given. A NUL follows each. */
static void lay_out(struct dwarf_image *image)
{
	struct image_head head = { .header = image_header() };

	head.sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					 .sh_offset = offsetof(struct image_head, names),
					 .sh_size = sizeof(head.names) };
	image->size = sizeof(head);
	for (enum dwarf_part part = 0; part < PART_COUNT_WITH_LOCATIONS; part++) {
		size_t size = image->parts[part].size;

		snprintf(head.names[1 + part], NAME_SIZE, ".debug_%s", part_names[part]);
		head.sections[2 + part] = (Elf64_Shdr){ .sh_name = (1 + part) * NAME_SIZE,
							.sh_type = size ? SHT_PROGBITS : SHT_NOBITS,
							.sh_offset = image->size,
							.sh_size = size };
		image->size += roundup(size + 1, 8);
	}
	image->bytes = xcalloc(image->size, 1);
	memcpy(image->bytes, &head, sizeof(head));
	for (enum dwarf_part part = 0; part < PART_COUNT_WITH_LOCATIONS; part++)
		image->parts[part].data = image->bytes + head.sections[2 + part].sh_offset;
}

static bool begin(struct dwarf_image *image)
{
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)image->bytes, image->size);
	image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
	return image->dwarf;
}

bool dwarf_image_init(struct dwarf_image *image, const struct elf_file *file, bool with_locations)
{
	enum dwarf_part end = with_locations ? PART_COUNT_WITH_LOCATIONS : PART_COUNT;
	u64 total = 0;

	*image = (struct dwarf_image){ 0 };
	for (enum dwarf_part part = 0; part < end; part++)
		total += image->parts[part].size = part_size(file, part, "");
	if (total > DWARF_SIZE_LIMIT)
		return false;
	lay_out(image);
	for (enum dwarf_part part = 0; part < end; part++) {
		const struct blob *room = &image->parts[part];

		if (room->size && !elf_file_read_section(file, dwarf_part_section(file, part, ""),
							 room->data, room->size))
			return false;
	}
	return begin(image);
}

bool dwarf_image_init_copy(struct dwarf_image *image, const struct blob parts[PART_COUNT])
{
	*image = (struct dwarf_image){ 0 };
	memcpy(image->parts, parts, PART_COUNT * sizeof(*parts));
	lay_out(image);
	for (enum dwarf_part part = 0; part < PART_COUNT; part++) {
		if (parts[part].size)
			memcpy(image->parts[part].data, parts[part].data, parts[part].size);
	}
	return begin(image);
}

void dwarf_image_deinit(struct dwarf_image *image)
{
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	free(image->bytes);
	*image = (struct dwarf_image){ 0 };
}
