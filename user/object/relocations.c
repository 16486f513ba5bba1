#include "object/relocations.h"

#include "arch/elf_machine.h"

#define RELOCATION_LIMIT (16U << 20)

static void visit_table(const struct elf_file *file, s64 address_tag, s64 size_tag,
			relocation_visitor *visit, void *arg)
{
	u64 at = elf_file_dynamic(file, address_tag);
	u64 left = MIN(elf_file_dynamic(file, size_tag) / sizeof(Elf64_Rela), RELOCATION_LIMIT);
	Elf64_Rela chunk[1024];

	for (size_t count; left; left -= count, at += count * sizeof(*chunk)) {
		count = MIN(left, ARRAY_SIZE(chunk));
		if (!elf_file_read_at(file, at, chunk, count * sizeof(*chunk)))
			return;
		for (size_t i = 0; i < count; i++)
			visit(arg, &chunk[i]);
	}
}

void relocations_each(const struct elf_file *file, relocation_visitor *visit, void *arg)
{
	visit_table(file, DT_RELA, DT_RELASZ, visit, arg);
	visit_table(file, DT_JMPREL, DT_PLTRELSZ, visit, arg);
}

struct placed_bytes {
	u64 address;
	struct blob *bytes;
};

static void apply_if_relative(void *arg, const Elf64_Rela *entry)
{
	const struct placed_bytes *placed = arg;
	u64 into = entry->r_offset - placed->address, size = placed->bytes->size;

	if (into < size && size - into >= sizeof(entry->r_addend) &&
	    machine_relocation_is_relative(ELF64_R_TYPE(entry->r_info)))
		memcpy(placed->bytes->data + into, &entry->r_addend, sizeof(entry->r_addend));
}

/* The packed form, DT_RELR, needs nothing: it keeps the pointers in place. */
void relocations_apply_relative(const struct elf_file *file, u64 address, struct blob *bytes)
{
	visit_table(file, DT_RELA, DT_RELASZ, apply_if_relative,
		    &(struct placed_bytes){ address, bytes });
}
