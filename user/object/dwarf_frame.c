#include "object/dwarf_frame.h"

#include <dwarf.h>
#include <stdint.h>

#define REMEMBER_LIMIT 16
#define CIE_SIZE_LIMIT 512

/* DW_CFA_AARCH64_negate_ra_state and its kin, which older headers lack. */
#define CFA_NEGATE_RA_STATE 0x2d
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c

/* A CIE or an FDE, after its length and id. */
struct entry {
	struct cursor body; /* over the section up to the entry's end, so `at` is an offset */
	u64 cie_offset;
	bool is_cie;
};

struct interpreter {
	const struct frame_section *section;
	const struct frame_cie *cie;
	struct cursor code;
	u64 address;
	struct frame_row row;
	struct frame_column ignored; /* stands for the vector registers */
	int depth;
	struct frame_row *remembered;
};

/* A pointer in one of the DW_EH_PE_ encodings. `base` is the address of the cursor's data. */
static u64 read_pointer(struct cursor *c, u8 encoding, u64 base, u64 text)
{
	static const u8 sizes[8] = { [DW_EH_PE_absptr] = 8,
				     [DW_EH_PE_udata2] = 2,
				     [DW_EH_PE_udata4] = 4,
				     [DW_EH_PE_udata8] = 8 };
	u64 place = base + c->at, value;
	bool is_signed = encoding & DW_EH_PE_signed;
	size_t size = sizes[encoding & 7];

	c->failed |= !size && (encoding & 7) != DW_EH_PE_uleb128;
	value = size ? cursor_uint(c, size) : cursor_leb(c, is_signed);
	if (is_signed && size && size < 8 && value >> (size * 8 - 1))
		value |= ~0ULL << size * 8;
	switch (encoding & 0x70) {
	case DW_EH_PE_absptr:
		return value;
	case DW_EH_PE_pcrel:
		return value + place;
	case DW_EH_PE_textrel:
		return value + text;
	default:
		c->failed = true;
		return 0;
	}
}

static u64 read_address(const struct frame_section *section, struct cursor *c, u8 encoding)
{
	return read_pointer(c, encoding, section->address, section->text_address);
}

static bool read_entry(const struct frame_section *section, u64 offset, struct entry *entry)
{
	struct cursor c = blob_cursor(&section->bytes);
	size_t id_size = 4;
	u64 length, id, id_at;

	cursor_seek(&c, offset);
	length = cursor_u32(&c);
	if (length == UINT32_MAX) {
		length = cursor_u64(&c);
		id_size = section->is_debug ? 8 : 4;
	}
	if (c.failed || length > cursor_left(&c))
		return false;
	c.size = c.at + length;
	id_at = c.at;
	id = cursor_uint(&c, id_size);
	entry->is_cie = section->is_debug ? id == ~0ULL >> (64 - id_size * 8) : !id;
	entry->cie_offset = section->is_debug ? id : id_at - id;
	entry->body = c;
	return true;
}

static struct frame_column *column(struct interpreter *in, u64 number)
{
	return number < FRAME_COLUMN_COUNT ? &in->row.columns[number] : &in->ignored;
}

static void set_column(struct interpreter *in, u64 number, enum column_kind kind, u64 value)
{
	*column(in, number) = (struct frame_column){ .kind = kind, .value = (s64)value };
}

static void restore_column(struct interpreter *in, u64 number)
{
	if (number < FRAME_COLUMN_COUNT)
		in->row.columns[number] = in->cie->initial.columns[number];
}

static const u8 *read_expression(struct cursor *c, u32 *size)
{
	struct cursor expression = cursor_slice(c, cursor_uleb(c));

	*size = expression.size;
	return expression.data;
}

static u64 read_factored(struct interpreter *in, bool is_signed)
{
	return cursor_leb(&in->code, is_signed) * in->cie->data_alignment;
}

/* The instructions whose first operand is a register that gets a new rule. */
static void run_column_instruction(struct interpreter *in, u8 opcode)
{
	u64 number = cursor_uleb(&in->code);
	struct frame_column *target = column(in, number);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_column(in, number, COLUMN_AT_OFFSET,
			   read_factored(in, opcode == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		set_column(in, number, COLUMN_AT_OFFSET, -read_factored(in, false));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_column(in, number, COLUMN_IS_OFFSET,
			   read_factored(in, opcode == DW_CFA_val_offset_sf));
		break;
	case DW_CFA_restore_extended:
		restore_column(in, number);
		break;
	case DW_CFA_undefined:
		set_column(in, number, COLUMN_UNDEFINED, 0);
		break;
	case DW_CFA_same_value:
		set_column(in, number, COLUMN_SAME, 0);
		break;
	case DW_CFA_register:
		set_column(in, number, COLUMN_IN_REGISTER, cursor_uleb(&in->code));
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		target->kind =
			opcode == DW_CFA_expression ? COLUMN_AT_EXPRESSION : COLUMN_IS_EXPRESSION;
		target->expression = read_expression(&in->code, &target->expression_size);
		break;
	default:
		in->code.failed = true;
	}
}

static void run_row_instruction(struct interpreter *in, u8 opcode)
{
	struct frame_row *row = &in->row;
	struct cursor *c = &in->code;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		row->cfa_expression = NULL;
		row->cfa_register = cursor_uleb(c);
		if (opcode != DW_CFA_def_cfa_register)
			row->cfa_offset = (s64)(opcode == DW_CFA_def_cfa ? cursor_uleb(c)
									 : read_factored(in, true));
		break;
	case DW_CFA_def_cfa_offset:
		row->cfa_offset = (s64)cursor_uleb(c);
		break;
	case DW_CFA_def_cfa_offset_sf:
		row->cfa_offset = (s64)read_factored(in, true);
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa_expression = read_expression(c, &row->cfa_expression_size);
		break;
	case DW_CFA_remember_state:
		c->failed |= in->depth == REMEMBER_LIMIT;
		if (!c->failed)
			in->remembered[in->depth++] = *row;
		break;
	case DW_CFA_restore_state:
		c->failed |= !in->depth;
		if (!c->failed)
			*row = in->remembered[--in->depth];
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(c);
		break;
	/* These two say whether the return address is signed. The walk strips every one. */
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		break;
	default:
		run_column_instruction(in, opcode);
	}
}

/* Completes the row at the current address. Returns the next row's, or ~0 after the last. */
static u64 run_row(struct interpreter *in)
{
	struct cursor *c = &in->code;
	u64 next = in->address;

	while (next == in->address && cursor_left(c)) {
		u8 opcode = cursor_u8(c), operand = opcode & 0x3f;

		if (opcode - operand == DW_CFA_advance_loc)
			next += operand * in->cie->code_alignment;
		else if (opcode - operand == DW_CFA_offset)
			set_column(in, operand, COLUMN_AT_OFFSET, read_factored(in, false));
		else if (opcode - operand == DW_CFA_restore)
			restore_column(in, operand);
		else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4)
			next += cursor_uint(c, 1U << (opcode - DW_CFA_advance_loc1)) *
				in->cie->code_alignment;
		else if (opcode == DW_CFA_set_loc)
			next = read_address(in->section, c, in->cie->encoding);
		else
			run_row_instruction(in, opcode);
	}
	in->row.is_broken |= c->failed || next < in->address;
	return in->row.is_broken || next == in->address ? ~0ULL : next;
}

static bool read_augmentation(const char *letters, struct cursor *c, struct frame_cie *cie)
{
	struct cursor data;

	if (*letters != 'z')
		return !*letters;
	cie->has_data = true;
	data = cursor_slice(c, cursor_uleb(c));
	while (*++letters) {
		if (*letters == 'R')
			cie->encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_bytes(&data, 1);
		else if (*letters == 'P')
			read_pointer(&data, cursor_u8(&data) & 0x0f, 0, 0);
		else if (*letters == 'S')
			cie->initial.is_signal = true;
		else if (*letters != 'B' && *letters != 'G') /* the signing key; a tagged stack */
			break;
	}
	return !data.failed;
}

static bool read_cie(const struct frame_section *section, u64 offset, struct frame_cie *cie)
{
	struct frame_row remembered[REMEMBER_LIMIT];
	struct interpreter in = { .section = section, .cie = cie, .remembered = remembered };
	struct cursor *c = &in.code;
	const char *augmentation;
	struct entry entry;
	u64 return_column;
	u8 version;

	*cie = (struct frame_cie){ .initial.cfa_register = ~0ULL };
	/* FDEs can make us read a CIE again and again, so it must be small. */
	if (!read_entry(section, offset, &entry) || !entry.is_cie ||
	    cursor_left(&entry.body) > CIE_SIZE_LIMIT)
		return false;
	*c = entry.body;
	version = cursor_u8(c);
	augmentation = cursor_string(c);
	if (version == 4)
		cursor_bytes(c, 2); /* the sizes of an address and of a segment selector */
	cie->code_alignment = cursor_uleb(c);
	cie->data_alignment = cursor_sleb(c);
	return_column = version == 1 ? cursor_u8(c) : cursor_uleb(c);
	if (!read_augmentation(augmentation, c, cie) || c->failed || !version || version > 4 ||
	    return_column >= FRAME_COLUMN_COUNT)
		return false;
	cie->initial.return_column = return_column;
	in.row = cie->initial;
	run_row(&in);
	cie->initial = in.row;
	cie->offset = offset + 1;
	return true;
}

static const struct frame_cie *find_cie(struct frame_section *section, u64 offset)
{
	struct frame_cie *cie;

	if (offset >= section->bytes.size)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(section->cies); i++) {
		if (section->cies[i].offset == offset + 1)
			return &section->cies[i];
	}
	cie = &section->cies[section->cies_read++ % ARRAY_SIZE(section->cies)];
	return read_cie(section, offset, cie) ? cie : NULL;
}

/* Leaves the entry's cursor at the instructions. NULL for anything but a sound FDE. */
static const struct frame_cie *read_fde(struct frame_section *section, struct entry *entry,
					struct frame_fde *fde)
{
	const struct frame_cie *cie = entry->is_cie ? NULL : find_cie(section, entry->cie_offset);
	struct cursor *c = &entry->body;

	if (!cie)
		return NULL;
	fde->start = read_address(section, c, cie->encoding);
	fde->end = fde->start + read_address(section, c, cie->encoding & 0x0f);
	if (cie->has_data)
		cursor_bytes(c, cursor_uleb(c));
	return c->failed || fde->end <= fde->start ? NULL : cie;
}

bool frame_section_next(struct frame_section *section, u64 *position, struct frame_fde *fde)
{
	struct entry entry;

	while (read_entry(section, *position, &entry)) {
		fde->offset = *position;
		*position = entry.body.size;
		if (entry.body.failed && section->ends_at_terminator)
			break;
		if (read_fde(section, &entry, fde))
			return true;
	}
	return false;
}

void frame_section_rows(struct frame_section *section, u32 fde_offset,
			void (*visit)(void *arg, u64 address, const struct frame_row *row),
			void *arg)
{
	struct frame_row remembered[REMEMBER_LIMIT];
	struct interpreter in = { .section = section, .remembered = remembered };
	struct frame_fde fde;
	struct entry entry;

	if (!read_entry(section, fde_offset, &entry))
		return;
	in.cie = read_fde(section, &entry, &fde);
	if (!in.cie)
		return;
	in.code = entry.body;
	in.row = in.cie->initial;
	for (in.address = fde.start; in.address < fde.end;) {
		u64 next = run_row(&in);

		visit(arg, in.address, &in.row);
		in.address = next;
	}
}

/* Without section headers, .eh_frame_hdr says where .eh_frame starts, but not where it ends. */
static void load_through_segment(struct frame_section *section, const struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	u8 header[12];
	struct cursor c = cursor_over(header, sizeof(header));
	u64 offset = 0, size;

	if (!segment || !elf_file_read(file, segment->p_offset, header, sizeof(header)))
		return;
	cursor_seek(&c, 4);
	section->address = read_pointer(&c, header[1], segment->p_vaddr, 0);
	size = c.failed ? 0 : elf_file_locate(file, section->address, &offset);
	section->bytes = elf_file_load(file, offset, MIN(size, file->size - offset));
	section->ends_at_terminator = true;
}

void frame_section_init_eh(struct frame_section *section, const struct elf_file *file)
{
	const Elf64_Shdr *header = file ? elf_file_section(file, ".eh_frame") : NULL;

	*section = (struct frame_section){ 0 };
	if (header) {
		section->bytes = elf_file_load_section(file, header);
		section->address = header->sh_addr;
		section->text_address = file->code.count ? file->code.items[0].start : 0;
	} else if (file) {
		load_through_segment(section, file);
	}
}

void frame_section_init_debug(struct frame_section *section, const struct elf_file *file)
{
	*section = (struct frame_section){ .is_debug = true };
	if (file)
		section->bytes =
			elf_file_load_section(file, elf_file_section(file, ".debug_frame"));
}

void frame_section_deinit(struct frame_section *section)
{
	free(section->bytes.data);
}
