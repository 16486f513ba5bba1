/* This reads DWARF 5, and GNU's extension of DWARF 4 that came before it. */
#include "object/split_unit.h"

#include <dwarf.h>

/* Of the entries of one list, also those that give no range. */
#define LIST_LIMIT (1U << 20)
#define ADDRESS_SIZE 8

struct split_unit {
	struct dwarf_image image;
	const struct dwarf_image *program;
	struct blob strings;
	Dwarf_Die die;
	Dwarf_Half version;
	u8 offset_size;
	/* From the skeleton: what its ranges count from, and its places in the program's tables. */
	u64 base_address, first_address, first_range;
};

static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned int name, unsigned int gnu_name,
					 Dwarf_Attribute *out)
{
	return dwarf_attr(die, name, out) ?: dwarf_attr(die, gnu_name, out);
}

const char *skeleton_file_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(
		either_attribute(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

/* The index or the offset that an attribute holds, which libdw would try to follow. */
static u64 stored_number(const struct dwarf_image *image, const Dwarf_Attribute *attribute,
			 u8 offset_size)
{
	struct cursor c = cursor_over(image->bytes, image->size);

	if (!attribute)
		return 0;
	cursor_seek(&c, attribute->valp - image->bytes);
	if (attribute->form >= DW_FORM_strx1 && attribute->form <= DW_FORM_strx4)
		return cursor_uint(&c, attribute->form - DW_FORM_strx1 + 1);
	if (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4)
		return cursor_uint(&c, attribute->form - DW_FORM_addrx1 + 1);
	if (attribute->form == DW_FORM_sec_offset)
		return cursor_uint(&c, offset_size);
	return cursor_uleb(&c);
}

static u64 unit_id(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	uint64_t id = 0;

	/* Asked for no other half, it opens no file. */
	if (dwarf_formudata(dwarf_attr(unit, DW_AT_GNU_dwo_id, &attribute), &id))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

static bool find_die(struct split_unit *unit, u64 id)
{
	Dwarf *dwarf = unit->image.dwarf;
	Dwarf_Off next;
	size_t header_size;

	for (Dwarf_Off at = 0; !dwarf_next_unit(dwarf, at, &next, &header_size, &unit->version,
						NULL, NULL, &unit->offset_size, NULL, NULL) &&
			       next > at;
	     at = next) {
		if (dwarf_offdie(dwarf, at + header_size, &unit->die) && unit_id(&unit->die) == id)
			return true;
	}
	return false;
}

struct split_unit *split_unit_create(const struct dwarf_image *program, Dwarf_Die *skeleton,
				     const struct split_file *file)
{
	struct split_unit unit = { .program = program, .strings = file->parts[PART_STR] };
	struct blob pieces[PART_COUNT];
	Dwarf_Attribute attribute;
	u64 id = unit_id(skeleton);
	Dwarf_Addr base = 0;

	if (!split_file_find(file, id, pieces) || !dwarf_image_init_copy(&unit.image, pieces) ||
	    !find_die(&unit, id)) {
		dwarf_image_deinit(&unit.image);
		return NULL;
	}
	dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &base);
	unit.base_address = base;
	unit.first_address = stored_number(
		program,
		either_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute),
		unit.offset_size);
	unit.first_range = stored_number(
		program, dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute), unit.offset_size);
	return xdup(&unit, sizeof(unit));
}

void split_unit_destroy(struct split_unit *unit)
{
	if (unit)
		dwarf_image_deinit(&unit->image);
	free(unit);
}

size_t split_unit_memory(const struct split_unit *unit)
{
	return sizeof(*unit) + unit->image.size;
}

Dwarf_Die split_unit_die(const struct split_unit *unit)
{
	return unit->die;
}

static struct cursor cursor_at(const struct blob *part, u64 offset)
{
	struct cursor c = blob_cursor(part);

	cursor_seek(&c, offset);
	return c;
}

/* The size of the field with which a table of DWARF 5 begins. */
static u64 length_size(const struct split_unit *unit)
{
	return unit->offset_size == 8 ? 12 : 4;
}

const char *split_unit_string(const struct split_unit *unit, Dwarf_Attribute *attribute)
{
	u64 first = unit->version >= 5 ? length_size(unit) + 4 : 0, index, offset;
	struct cursor c;

	if (!attribute || attribute->form == DW_FORM_string)
		return dwarf_formstring(attribute);
	if (attribute->form != DW_FORM_strx && attribute->form != DW_FORM_GNU_str_index &&
	    (attribute->form < DW_FORM_strx1 || attribute->form > DW_FORM_strx4))
		return NULL;
	index = stored_number(&unit->image, attribute, unit->offset_size);
	c = cursor_at(&unit->image.parts[PART_STR_OFFSETS], first + index * unit->offset_size);
	offset = cursor_uint(&c, unit->offset_size);
	return !c.failed && offset < unit->strings.size ? (char *)unit->strings.data + offset
							: NULL;
}

/* 0 if there is none, as for code that the linker discarded. */
static u64 address_at(const struct split_unit *unit, u64 index)
{
	struct cursor c = cursor_at(&unit->program->parts[PART_ADDR],
				    unit->first_address + index * ADDRESS_SIZE);

	return cursor_u64(&c);
}

static u64 address_in(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	return address_at(unit, stored_number(&unit->image, attribute, unit->offset_size));
}

static void read_old_list(const struct split_unit *unit, u64 offset, size_t limit,
			  address_ranges *out)
{
	struct cursor c = cursor_at(&unit->program->parts[PART_RANGES], unit->first_range + offset);
	u64 base = unit->base_address;

	for (u32 i = 0; i < LIST_LIMIT && out->count < limit; i++) {
		u64 start = cursor_u64(&c), end = cursor_u64(&c);

		if (c.failed || (!start && !end))
			return;
		if (start == ~0ULL)
			base = end;
		else
			vec_push(out, { base + start, base + end });
	}
}

/* False at the end of the list. An entry that only sets the base gives an empty range. */
static bool read_entry(const struct split_unit *unit, struct cursor *c, u64 *base,
		       struct address_range *range)
{
	u8 kind = cursor_u8(c);

	*range = (struct address_range){ 0 };
	switch (kind) {
	case DW_RLE_base_addressx:
		*base = address_at(unit, cursor_uleb(c));
		break;
	case DW_RLE_startx_endx:
		range->start = address_at(unit, cursor_uleb(c));
		range->end = address_at(unit, cursor_uleb(c));
		break;
	case DW_RLE_startx_length:
		range->start = address_at(unit, cursor_uleb(c));
		range->end = range->start + cursor_uleb(c);
		break;
	case DW_RLE_offset_pair:
		range->start = *base + cursor_uleb(c);
		range->end = *base + cursor_uleb(c);
		break;
	default: /* The others hold addresses, which no linker has filled in. */
		return false;
	}
	return !c->failed;
}

static void read_list(const struct split_unit *unit, const Dwarf_Attribute *attribute, size_t limit,
		      address_ranges *out)
{
	const struct blob *lists = &unit->image.parts[PART_RNGLISTS];
	u64 offset = stored_number(&unit->image, attribute, unit->offset_size);
	u64 base = unit->base_address, first = length_size(unit) + 8;
	struct address_range range;
	struct cursor c;

	if (unit->version < 5) {
		read_old_list(unit, offset, limit, out);
		return;
	}
	if (attribute->form == DW_FORM_rnglistx) {
		c = cursor_at(lists, first + offset * unit->offset_size);
		offset = first + cursor_uint(&c, unit->offset_size);
		if (c.failed)
			return;
	}
	c = cursor_at(lists, offset);
	for (u32 i = 0; i < LIST_LIMIT && out->count < limit && read_entry(unit, &c, &base, &range);
	     i++) {
		if (range.start < range.end)
			vec_push(out, range);
	}
}

void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, size_t limit,
		       address_ranges *out)
{
	Dwarf_Attribute low, high, list;
	Dwarf_Word size;
	u64 start;

	if (dwarf_attr(die, DW_AT_ranges, &list)) {
		read_list(unit, &list, limit, out);
	} else if (out->count < limit && dwarf_attr(die, DW_AT_low_pc, &low) &&
		   dwarf_attr(die, DW_AT_high_pc, &high)) {
		start = address_in(unit, &low);
		/* The end is a size, or has the form of the start. */
		if (high.form == low.form)
			vec_push(out, { start, address_in(unit, &high) });
		else if (!dwarf_formudata(&high, &size))
			vec_push(out, { start, start + size });
	}
}
