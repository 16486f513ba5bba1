#include "object/plt.h"

#include "arch/elf_machine.h"
#include "object/symbol_table.h"
#include "object/symbols.h"

#define RELOCATION_LIMIT (4U << 20)
#define HEAD_SIZE 32 /* of the code for lazy binding, where that is larger than an entry */

static const Elf64_Shdr *plt_section_at(const struct elf_file *file, u64 address)
{
	vec_for_each(section, &file->sections) {
		const char *name = elf_file_section_name(file, section);

		if (address - section->sh_addr < section->sh_size &&
		    (starts_with(name, ".plt") || !strcmp(name, ".iplt")))
			return section;
	}
	return NULL;
}

/* From the end, since linkers put the many relative relocations first. */
static bool search_section(const struct elf_file *file, const Elf64_Shdr *section, u64 slot,
			   u64 *budget, Elf64_Rela *found)
{
	Elf64_Rela chunk[1024];

	for (u64 left = section->sh_size / sizeof(*chunk); left && *budget;) {
		size_t count = MIN(MIN(left, *budget), ARRAY_SIZE(chunk));

		left -= count;
		*budget -= count;
		if (!elf_file_read(file, section->sh_offset + left * sizeof(*chunk), chunk,
				   count * sizeof(*chunk)))
			return false;
		for (size_t i = 0; i < count; i++) {
			*found = chunk[i];
			if (found->r_offset == slot)
				return true;
		}
	}
	return false;
}

static bool find_relocation(const struct elf_file *file, u64 slot, Elf64_Rela *found)
{
	u64 budget = RELOCATION_LIMIT;

	for (size_t i = file->sections.count; i--;) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if (section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC &&
		    search_section(file, section, slot, &budget, found))
			return true;
	}
	return false;
}

/* The slot of the entry at `address`, if the entries have this size and begin at `first`. */
static u64 read_entry(const struct elf_file *file, const Elf64_Shdr *section, u64 first, u8 size,
		      u64 address, struct address_range *bounds)
{
	u8 code[PLT_ENTRY_SIZE_LIMIT];

	bounds->start = address - (address - section->sh_addr - first) % size;
	bounds->end = bounds->start + MAX(size, MIN(section->sh_entsize, sizeof(code)));
	if (!elf_file_read_at(file, bounds->start, code, size))
		return 0;
	return machine_plt_slot(code, size, bounds->start);
}

u64 plt_entry_at(const struct elf_file *file, u64 address, struct address_range *bounds)
{
	const Elf64_Shdr *section = plt_section_at(file, address);
	u64 slot = 0;

	for (const u8 *size = machine_plt_entry_sizes; section && *size && !slot; size++) {
		slot = read_entry(file, section, 0, *size, address, bounds);
		if (!slot && HEAD_SIZE % *size && address - section->sh_addr >= HEAD_SIZE)
			slot = read_entry(file, section, HEAD_SIZE, *size, address, bounds);
	}
	return slot;
}

char *plt_target_at(struct object *object, u64 address, struct address_range *bounds)
{
	u64 slot = plt_entry_at(object->file, address, bounds);
	const struct symbol_table *table;
	struct address_range resolver;
	Elf64_Rela relocation;
	Elf64_Sym symbol;

	if (!slot || !find_relocation(object->file, slot, &relocation))
		return NULL;
	/* An indirect function of this object: the addend is its resolver, which bears its name. */
	if (!ELF64_R_SYM(relocation.r_info))
		return symbols_name_at(object, relocation.r_addend, &resolver);
	table = symbols_dynamic_table(object);
	if (!symbol_table_get(table, ELF64_R_SYM(relocation.r_info), &symbol))
		return NULL;
	return symbol_table_name(table, symbol.st_name);
}
