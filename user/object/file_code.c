#include "object/file_code.h"

#include "arch/elf_machine.h"
#include "object/cfi_builder.h"
#include "object/plt.h"
#include "object/symbol_table.h"
#include "object/symbols.h"

#define PART_SIZE_LIMIT (16 << 20)
#define RELOCATION_LIMIT (4U << 20)

void file_code_deinit(struct file_code *code)
{
	hashmap_for_each(entry, &code->parts) {
		struct code_part *part = entry->pointer;

		free(part->bytes);
		free(part->starts);
	}
	hashmap_deinit_and_free(&code->parts);
	vec_for_each(pointer, &code->relocated)
		free(pointer->name);
	vec_free(&code->relocated);
	free(code->rules);
}

const struct cfi_rule *file_code_rule(struct file_code *code, u64 address)
{
	static const struct cfi_rule none;

	if (!code->tried_rules && object_build_cfi(code->object, &code->rules))
		code->rules = NULL;
	code->tried_rules = true;
	return (code->rules ? cfi_table_find(code->rules, address) : NULL) ?: &none;
}

static bool find_bounds(struct file_code *code, u64 address, struct address_range *bounds,
			bool *is_guessed)
{
	if (object_function_bounds(code->object, address, &bounds->start, &bounds->end)) {
		/* A signal trampoline's FDE starts a byte before its first instruction. */
		bounds->start += file_code_rule(code, bounds->start)->kind == CFI_SIGNAL;
		return address >= bounds->start;
	}

	AUTO_FREE char *name = symbols_name_at(code->object, address, bounds);

	*is_guessed = !name;
	return name || object_derived_bounds(code->object, address, bounds);
}

struct code_part *file_code_part(struct file_code *code, u64 address)
{
	struct address_range bounds;
	bool is_guessed = false;

	if (!elf_file_code_at(code->object->file, address) ||
	    !find_bounds(code, address, &bounds, &is_guessed) ||
	    bounds.end - bounds.start > PART_SIZE_LIMIT)
		return NULL;

	struct code_part *part = hashmap_get(&code->parts, bounds.start);

	if (part)
		return code_part_holds(part, address) ? part : NULL;

	AUTO_FREE u8 *bytes = xcalloc(1, bounds.end - bounds.start + 1);

	if (object_read(code->object, bounds.start, bytes, bounds.end - bounds.start))
		return NULL;
	part = xcalloc(1, sizeof(*part));
	*part = (struct code_part){ bounds.start, bounds.end, is_guessed, TAKE(bytes), NULL };
	return hashmap_put(&code->parts, bounds.start)->pointer = part;
}

char *file_code_name(struct file_code *code, u64 address)
{
	return symbols_name_at(code->object, address, &(struct address_range){ 0 });
}

size_t file_code_read(const struct file_code *code, u64 address, u8 *out, size_t size)
{
	const struct address_range *range = elf_file_code_at(code->object->file, address);

	size = range ? MIN(size, range->end - address) : 0;
	return size && !object_read(code->object, address, out, size) ? size : 0;
}

static void add_relocation(struct file_code *code, const Elf64_Rela *relocation)
{
	const struct symbol_table *symbols = symbols_dynamic_table(code->object);
	struct code_pointer pointer = { relocation->r_offset, .address = relocation->r_addend };
	Elf64_Sym symbol;

	if (machine_relocation_calls_resolver(ELF64_R_TYPE(relocation->r_info))) {
		pointer.kind = POINTER_RESOLVED;
	} else if (ELF64_R_SYM(relocation->r_info)) {
		if (!symbol_table_get(symbols, ELF64_R_SYM(relocation->r_info), &symbol))
			return;
		pointer.kind = POINTER_IMPORT;
		pointer.name = symbol_table_name(symbols, symbol.st_name);
	}
	vec_push(&code->relocated, pointer);
}

const code_pointer_list *file_code_relocated(struct file_code *code)
{
	const struct elf_file *file = code->object->file;

	if (code->tried_relocated)
		return &code->relocated;
	code->tried_relocated = true;
	vec_for_each(section, &file->sections) {
		if (section->sh_type != SHT_RELA || !(section->sh_flags & SHF_ALLOC))
			continue;

		AUTO_BLOB struct blob bytes = elf_file_load_section(file, section);
		struct cursor c = blob_cursor(&bytes);
		const Elf64_Rela *relocation;

		while (code->relocated.count < RELOCATION_LIMIT &&
		       (relocation = cursor_bytes(&c, sizeof(*relocation))))
			add_relocation(code, relocation);
	}
	vec_sort(&code->relocated, compare_leading_u64);
	return &code->relocated;
}

struct code_pointer file_code_pointer(struct file_code *code, u64 place)
{
	const code_pointer_list *all = file_code_relocated(code);
	size_t n = count_up_to(all->items, all->count, sizeof(*all->items), place);
	struct code_pointer pointer = { .place = place };

	if (n && all->items[n - 1].place == place)
		return all->items[n - 1];
	if (object_read(code->object, place, &pointer.address, sizeof(pointer.address)))
		pointer.address = 0;
	return pointer;
}

bool file_code_is_slot(const struct file_code *code, u64 place)
{
	const struct elf_file *file = code->object->file;

	vec_for_each(section, &file->sections) {
		if (place - section->sh_addr < section->sh_size &&
		    starts_with(elf_file_section_name(file, section), ".got"))
			return true;
	}
	return false;
}

u64 file_code_stub_slot(const struct file_code *code, u64 address)
{
	u8 bytes[PLT_ENTRY_SIZE_LIMIT];
	size_t size = file_code_read(code, address, bytes, sizeof(bytes));
	u64 slot = machine_plt_slot(bytes, size, address);

	return slot && file_code_is_slot(code, slot) ? slot : 0;
}

u64 file_code_stub_start(const struct file_code *code, u64 jump)
{
	struct address_range entry;

	return plt_entry_at(code->object->file, jump, &entry) ? entry.start : 0;
}

struct instruction code_part_decode(const struct code_part *part, u64 address)
{
	return instruction_decode(code_part_at(part, address), part->end - address, address);
}

bool code_part_has_boundary(struct code_part *part, u64 address)
{
	if (!part->starts) {
		part->starts = xcalloc(part->end - part->start, sizeof(bool));
		for (u64 at = part->start; at < part->end; at += code_part_decode(part, at).size)
			part->starts[at - part->start] = true;
	}
	return code_part_holds(part, address) && part->starts[address - part->start];
}
