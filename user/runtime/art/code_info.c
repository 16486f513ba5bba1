#include "runtime/art/code_info.h"

#include "art.h"
#include "base/util.h"

#define NUMBER_BITS 4
#define COLUMN_LIMIT 8
#define ROW_LIMIT ((u32)ART_CODE_LIMIT)
#define NO_VALUE UINT32_MAX

#define FLAG_BASELINE 2
#define CATCH_MAP 0 /* the kind of a stack map that describes no return address */

enum header_field {
	HEADER_FLAGS,
	HEADER_FRAME_SIZE,
	HEADER_SAVED_REGISTERS,
	HEADER_SAVED_FLOATS,
	HEADER_DEX_REGISTERS,
	HEADER_TABLES, /* a bit for each that is present, then one for each that is shared */
	HEADER_FIELD_COUNT,
};

/* The tables that follow the header, as far as they are needed. */
enum table_name {
	STACK_MAPS,
	REGISTER_MASKS,
	STACK_MASKS,
	INLINE_INFOS,
	METHOD_INFOS,
	TABLES_READ,
	TABLES_IN_ALL = 8,
};

static const u32 column_counts[TABLES_READ] = { 8, 2, 1, 6, 1 };

enum stack_map_column {
	MAP_KIND = 0,
	MAP_NATIVE_PC = 1,
	MAP_DEX_PC = 2,
	MAP_FIRST_INLINED = 5,
};

enum inline_info_column {
	INLINE_IS_LAST,
	INLINE_DEX_PC,
	INLINE_METHOD_INFO,
	INLINE_METHOD_HIGH,
	INLINE_METHOD_LOW,
};

/* A position in the target's memory, counted in bits. */
struct bits {
	struct reader *reader;
	u64 at;
};

struct table {
	struct bits rows;
	u32 row_count;
	u64 row_size, starts[COLUMN_LIMIT], widths[COLUMN_LIMIT];
};

static u32 read_bits(struct bits *bits, u32 count)
{
	u32 skipped = bits->at % 8;
	u64 bytes = count ? reader_uint(bits->reader, bits->at / 8, (skipped + count + 7) / 8) : 0;

	bits->at += count;
	return bytes >> skipped & ((1ULL << count) - 1);
}

static void read_numbers(struct bits *bits, u32 *out, u32 count)
{
	for (u32 i = 0; i < count; i++)
		out[i] = read_bits(bits, NUMBER_BITS);
	for (u32 i = 0; i < count; i++) {
		if (out[i] > ART_LARGEST_SHORT_NUMBER)
			out[i] = read_bits(bits, (out[i] - ART_LARGEST_SHORT_NUMBER) * 8);
	}
}

static void read_table(struct bits *bits, u32 column_count, struct table *out)
{
	u32 header[1 + COLUMN_LIMIT];

	read_numbers(bits, header, 1 + column_count);
	out->row_count = header[0];
	for (u32 i = 0; i < column_count; i++) {
		out->starts[i] = out->row_size;
		out->widths[i] = header[1 + i];
		out->row_size += header[1 + i];
	}
	out->rows = *bits;
	bits->at += out->row_count * out->row_size;
}

/* A table that an earlier method has too is given by its distance. */
static void read_tables(struct bits *bits, u32 flags, struct table tables[TABLES_READ])
{
	for (int i = 0; i < TABLES_READ; i++) {
		struct bits shared = *bits;
		u32 distance;

		if (!(flags >> i & 1))
			continue;
		if (flags >> (TABLES_IN_ALL + i) & 1) {
			read_numbers(bits, &distance, 1);
			shared.at -= distance;
			read_table(&shared, column_counts[i], &tables[i]);
		} else {
			read_table(bits, column_counts[i], &tables[i]);
		}
	}
}

/* Values are stored plus one. */
static u32 cell(const struct table *table, u32 row, u32 column)
{
	struct bits bits = table->rows;

	if (row >= table->row_count || table->widths[column] > 32)
		return NO_VALUE;
	bits.at += row * table->row_size + table->starts[column];
	return read_bits(&bits, table->widths[column]) - 1;
}

static bool add_inlined(const struct table *tables, u32 row, struct code_place *out)
{
	const struct table *infos = &tables[INLINE_INFOS];

	for (; row < infos->row_count && out->scope_count < CODE_INLINING_LIMIT; row++) {
		u32 high = cell(infos, row, INLINE_METHOD_HIGH);
		u32 low = cell(infos, row, INLINE_METHOD_LOW);

		out->scopes[out->scope_count++] = (struct code_scope){
			.dex_pc = cell(infos, row, INLINE_DEX_PC),
			.method_index = cell(&tables[METHOD_INFOS],
					     cell(infos, row, INLINE_METHOD_INFO), 0),
			.method = low == NO_VALUE ? 0 : (u64)high << 32 | low,
		};
		if (cell(infos, row, INLINE_IS_LAST))
			return true;
	}
	return false;
}

static bool read_stack_map(const struct table *tables, u32 offset, struct code_place *out)
{
	const struct table *maps = &tables[STACK_MAPS];

	for (u32 row = 0; row < MIN(maps->row_count, ROW_LIMIT) && !maps->rows.reader->failed;
	     row++) {
		u32 inlined;

		if (cell(maps, row, MAP_NATIVE_PC) != offset / ART_INSTRUCTION_ALIGNMENT ||
		    cell(maps, row, MAP_KIND) == CATCH_MAP)
			continue;
		out->scopes[0].dex_pc = cell(maps, row, MAP_DEX_PC);
		inlined = cell(maps, row, MAP_FIRST_INLINED);
		return inlined == NO_VALUE || add_inlined(tables, inlined, out);
	}
	return true;
}

bool code_info_read(struct reader *reader, u64 address, u32 offset, struct code_place *out)
{
	struct table tables[TABLES_READ] = { 0 };
	struct bits bits = { reader, address * 8 };
	u64 first_word = reader_u64(reader, address);
	u32 header[HEADER_FIELD_COUNT];

	read_numbers(&bits, header, HEADER_FIELD_COUNT);
	*out = (struct code_place){ .is_baseline = header[HEADER_FLAGS] & FLAG_BASELINE,
				    .is_bare_stub = art_is_bare_stub_info(first_word),
				    .scope_count = 1,
				    .scopes[0].dex_pc = NO_DEX_PC };
	if (!out->is_bare_stub && !art_is_method_info(first_word))
		return false;
	if (!offset)
		return true;
	read_tables(&bits, header[HEADER_TABLES], tables);
	return read_stack_map(tables, offset, out);
}
