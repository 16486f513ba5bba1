#include "object/relocations.h"

#include "arch/elf_machine.h"

#define RELOCATION_LIMIT (16U << 20)

/* The packed form, DT_RELR, needs nothing: it keeps the pointers in place. */
void relocations_apply_relative(const struct elf_file *file, u64 address, struct blob *bytes)
{
	u64 at = elf_file_dynamic(file, DT_RELA);
	u64 left = MIN(elf_file_dynamic(file, DT_RELASZ) / sizeof(Elf64_Rela), RELOCATION_LIMIT);
	Elf64_Rela chunk[1024];

	for (size_t count; left; left -= count, at += count * sizeof(*chunk)) {
		count = MIN(left, ARRAY_SIZE(chunk));
		if (!elf_file_read_at(file, at, chunk, count * sizeof(*chunk)))
			return;
		for (const Elf64_Rela *entry = chunk; entry < chunk + count; entry++) {
			u64 into = entry->r_offset - address;

			if (into < bytes->size && bytes->size - into >= sizeof(entry->r_addend) &&
			    machine_relocation_is_relative(ELF64_R_TYPE(entry->r_info)))
				memcpy(bytes->data + into, &entry->r_addend,
				       sizeof(entry->r_addend));
		}
	}
}
