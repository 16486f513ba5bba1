#include "runtime/cpython/lines.h"

#define WORD_SIZE 2

/* 3.9, co_lnotab: pairs of how far the next line's code is, and how far its line. */
static u32 line_by_starts(struct cursor *table, u32 line, u64 offset)
{
	for (u64 start = 0; cursor_left(table) >= 2;) {
		start += cursor_u8(table);
		if (start > offset)
			break;
		line += (s8)cursor_u8(table);
	}
	return line;
}

/* 3.10, co_linetable: pairs of a range's length and the change of line, or -128 for no line. */
static u32 line_by_ranges(struct cursor *table, u32 line, u64 offset)
{
	for (u64 end = 0; cursor_left(table) >= 2;) {
		s8 change;

		end += cursor_u8(table);
		change = (s8)cursor_u8(table);
		if (change != -128)
			line += change;
		if (end > offset)
			return change == -128 ? 0 : line;
	}
	return 0;
}

/* Groups of six bits, the least first; the sign is the lowest bit of all. */
static u32 signed_varint(struct cursor *table)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 6) {
		u8 byte = cursor_u8(table);

		value |= (byte & 63U) << shift;
		if (!(byte & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* The forms of an entry in Objects/locations.md. Those below these stay on their line. */
enum {
	FORM_SAME_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LOCATION
};

/* Since 3.11. An entry's first byte is 1ffffwww: form, and words less one. No other has bit 7. */
static u32 line_by_locations(struct cursor *table, u32 line, u64 offset)
{
	for (u64 end = 0; cursor_left(table);) {
		u8 head = cursor_u8(table), form = head >> 3 & 15;

		if (!(head & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(table);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		end += ((head & 7) + 1ULL) * WORD_SIZE;
		if (end > offset)
			return form == FORM_NO_LOCATION || table->failed ? 0 : line;
	}
	return 0;
}

u32 cpython_line_at(u8 minor, struct cursor table, u32 first_line, u32 instruction)
{
	if (minor == 9)
		return line_by_starts(&table, first_line, instruction);
	if (minor == 10)
		return line_by_ranges(&table, first_line, (u64)instruction * WORD_SIZE);
	return line_by_locations(&table, first_line, instruction);
}
