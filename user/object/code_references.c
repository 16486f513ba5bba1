#include "object/code_references.h"

#include "arch/probe_points.h"
#include "object/internal.h"

/* The call or jump that ends the load of a slot is the reference, and else the load itself. */
static bool add_slot_sequence(struct file_code *code, const u8 *bytes, size_t size, u64 address,
			      code_reference_list *out)
{
	u64 jump, slot = arch_slot_sequence(bytes, size, address, &jump);
	struct code_reference reference = { slot, address, REFERENCE_POINTER };

	if (!slot || !file_code_is_slot(code, slot))
		return false;
	if (jump) {
		struct instruction in =
			instruction_decode(bytes + (jump - address), size - (jump - address), jump);

		reference.place = jump;
		reference.kind = in.operation == OP_CALL ? REFERENCE_CALL : REFERENCE_JUMP;
	}
	vec_push(out, reference);
	return true;
}

/* `size` is that of all the `bytes` up to the function's end. */
static void add_instruction(struct file_code *code, const struct instruction *in, const u8 *bytes,
			    size_t size, struct address_range function, code_reference_list *out)
{
	const struct elf_file *file = code->object->file;
	bool is_call = in->operation == OP_CALL;
	bool is_jump = in->operation == OP_JUMP || in->operation == OP_BRANCH ||
		       in->operation == OP_JUMP_IMPORT;
	/* In a file that can be loaded anywhere, a plain number is no address. */
	u64 constant = is_call || is_jump || file->header.e_type == ET_EXEC ? in->target : 0;
	u64 target = constant ?: arch_operand_address(bytes, size, in->address);

	if (add_slot_sequence(code, bytes, size, in->address, out) || !target ||
	    (is_jump && target >= function.start && target < function.end))
		return;
	if (elf_file_code_at(file, target) || file_code_is_slot(code, target))
		vec_push(out, { target, in->address,
				is_call	  ? REFERENCE_CALL
				: is_jump ? REFERENCE_JUMP
					  : REFERENCE_POINTER });
}

/* Decoding starts afresh at each function, so data spoils no more than its own stretch. */
static void search_code(struct file_code *code, struct address_range range,
			code_reference_list *out)
{
	const struct elf_file *file = code->object->file;
	AUTO_BLOB struct blob bytes = { 0 };
	u64 offset;

	if (elf_file_locate(file, range.start, &offset))
		bytes = elf_file_load(file, offset, range.end - range.start);
	for (u64 at = range.start; at < range.start + bytes.size;) {
		struct address_range function = { 0 };
		u64 end = object_function_bounds(code->object, at, &function.start, &function.end)
				  ? function.end
				  : object_next_function(code->object, at);

		for (end = MIN(end, range.start + bytes.size); at < end;) {
			const u8 *here = bytes.data + (at - range.start);
			struct instruction in =
				instruction_decode_in_section(here, end - at, at, false);

			add_instruction(code, &in, here, end - at, function, out);
			at += in.size;
		}
	}
}

static void add_pointer(struct file_code *code, u64 place, u64 target, code_reference_list *out)
{
	if (elf_file_code_at(code->object->file, target))
		vec_push(out,
			 { target, place,
			   file_code_is_slot(code, place) ? REFERENCE_SLOT : REFERENCE_POINTER });
}

/* A file at a fixed address, or with packed relocations, holds its pointers in place. */
static void search_data(struct file_code *code, const Elf64_Shdr *section, code_reference_list *out)
{
	AUTO_BLOB struct blob bytes = elf_file_load_section(code->object->file, section);
	struct cursor c = blob_cursor(&bytes);

	cursor_bytes(&c, -section->sh_addr % sizeof(u64));
	while (cursor_left(&c) >= sizeof(u64)) {
		u64 place = section->sh_addr + c.at;

		add_pointer(code, place, cursor_u64(&c), out);
	}
}

static bool may_hold_pointers(const struct elf_file *file, const Elf64_Shdr *section)
{
	return (section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
	       (section->sh_flags & SHF_WRITE || file->header.e_type == ET_EXEC) &&
	       (section->sh_type == SHT_PROGBITS || section->sh_type == SHT_INIT_ARRAY ||
		section->sh_type == SHT_FINI_ARRAY);
}

void code_references_find(struct file_code *code, code_reference_list *out)
{
	const struct elf_file *file = code->object->file;

	vec_for_each(range, &file->code)
		search_code(code, *range, out);
	vec_for_each(section, &file->sections) {
		if (may_hold_pointers(file, section))
			search_data(code, section, out);
	}
	vec_for_each(pointer, file_code_relocated(code)) {
		if (pointer->kind != POINTER_IMPORT)
			add_pointer(code, pointer->place, pointer->address, out);
	}
	vec_sort(out, compare_leading_u64);
}
