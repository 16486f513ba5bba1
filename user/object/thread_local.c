#include "object/thread_local.h"

#include "arch/elf_machine.h"
#include "object/internal.h"
#include "object/relocations.h"
#include "object/symbol_table.h"
#include "object/symbols.h"

struct search {
	const struct symbol_table *symbols;
	const char *name;
	const struct object_symbol *defined; /* NULL if another file has it */
	struct tls_place by_name, by_block;
};

static bool is_executable(const struct elf_file *file)
{
	return file->header.e_type == ET_EXEC || elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE;
}

static bool has_name(const struct search *search, u64 index)
{
	AUTO_FREE char *name = NULL;
	Elf64_Sym symbol;

	if (symbol_table_get(search->symbols, index, &symbol))
		name = symbol_table_name(search->symbols, symbol.st_name);
	return name && !strcmp(name, search->name);
}

/* A relocation without a symbol leads into the file's own block, and so to all its variables. */
static void look_at_relocation(void *arg, const Elf64_Rela *relocation)
{
	enum tls_access access = machine_relocation_tls_access(ELF64_R_TYPE(relocation->r_info));
	struct tls_place place = { relocation->r_offset, 0 - (u64)relocation->r_addend, access, 0 };
	u64 symbol = ELF64_R_SYM(relocation->r_info);
	struct search *search = arg;

	if (symbol && access > search->by_name.access && has_name(search, symbol))
		search->by_name = place;
	if (!symbol && access > search->by_block.access && search->defined) {
		place.addend += search->defined->address;
		place.flags = TLS_IS_BLOCK;
		search->by_block = place;
	}
}

bool object_find_thread_local(struct object *object, const char *name, struct tls_place *out)
{
	const Elf64_Phdr *block = elf_file_segment(object->file, PT_TLS);
	struct object_symbol symbol;
	bool is_defined =
		block && object_find_export(object, name, &symbol) && symbol.type == STT_TLS;
	struct search search = { .symbols = symbols_dynamic_table(object),
				 .name = name,
				 .defined = is_defined ? &symbol : NULL };

	if (is_defined && is_executable(object->file)) {
		u64 start = machine_executable_tls(block->p_vaddr, block->p_memsz, block->p_align);

		*out = (struct tls_place){ .addend = start + symbol.address, .access = TLS_FIXED };
		return true;
	}
	relocations_each(object->file, look_at_relocation, &search);
	*out = search.by_name.access ? search.by_name : search.by_block;
	return out->access;
}
