#include "runtime/hotspot/vmstructs.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cursor.h"

#define MAX_ENTRIES 8192
#define MAX_STRIDE 128
#define MAX_NAME 160

struct reader {
	struct vmstructs *tables;
	struct object *library;
	u64 bias;
	const struct memory *memory;
	bool incomplete;
};

static u64 exported(struct reader *reader, const char *table, const char *suffix)
{
	AUTO_FREE char *name = xformat("gHotSpotVM%s%s", table, suffix);
	struct object_symbol symbol;

	if (object_find_export(reader->library, name, &symbol))
		return memory_u64(reader->memory, symbol.address + reader->bias);
	reader->incomplete = true;
	return 0;
}

static u64 column(const u8 *entry, u64 offset, size_t size)
{
	return uint_at(entry, MAX_STRIDE, offset, size);
}

static void put(struct vmstructs *tables, const char *prefix, const char *joint, const char *name,
		u64 value)
{
	AUTO_FREE char *key = xformat("%s%s%s", prefix, joint, name);

	hashmap_put(&tables->values, XXH3_64bits(key, strlen(key)))->value = value;
}

/* Each table is an array that ends with an entry without a name. */
struct table {
	u64 next, stride, name_at;
	u32 count;
	u8 entry[MAX_STRIDE];
	char name[MAX_NAME];
};

static struct table open_table(struct reader *reader, const char *kind, const char *name_column)
{
	return (struct table){ .next = exported(reader, kind, "s"),
			       .stride = exported(reader, kind, "EntryArrayStride"),
			       .name_at = exported(reader, kind, name_column) };
}

static bool next_entry(const struct reader *reader, struct table *table)
{
	if (table->count == MAX_ENTRIES || table->stride > MAX_STRIDE ||
	    memory_read(reader->memory, table->next, table->entry, table->stride) ||
	    memory_read_string(reader->memory, column(table->entry, table->name_at, 8), table->name,
			       sizeof(table->name)))
		return false;
	table->next += table->stride;
	table->count++;
	return true;
}

static u32 read_fields(struct reader *reader)
{
	struct table table = open_table(reader, "Struct", "EntryTypeNameOffset");
	u64 field_at = exported(reader, "Struct", "EntryFieldNameOffset");
	u64 static_at = exported(reader, "Struct", "EntryIsStaticOffset");
	u64 offset_at = exported(reader, "Struct", "EntryOffsetOffset");
	u64 address_at = exported(reader, "Struct", "EntryAddressOffset");
	char field[MAX_NAME];

	while (next_entry(reader, &table)) {
		u64 value_at = column(table.entry, static_at, 4) ? address_at : offset_at;

		if (!memory_read_string(reader->memory, column(table.entry, field_at, 8), field,
					sizeof(field)))
			put(reader->tables, table.name, "::", field,
			    column(table.entry, value_at, 8));
	}
	return table.count;
}

static u32 read_types(struct reader *reader)
{
	struct table table = open_table(reader, "Type", "EntryTypeNameOffset");
	u64 size_at = exported(reader, "Type", "EntrySizeOffset");

	while (next_entry(reader, &table))
		put(reader->tables, "sizeof", " ", table.name, column(table.entry, size_at, 8));
	return table.count;
}

static u32 read_constants(struct reader *reader)
{
	struct table table = open_table(reader, "IntConstant", "EntryNameOffset");
	u64 value_at = exported(reader, "IntConstant", "EntryValueOffset");

	while (next_entry(reader, &table))
		put(reader->tables, "", "", table.name, column(table.entry, value_at, 4));
	return table.count;
}

/* Flags go in as `-XX:Name`, with the address of their value. */
static void read_flags(const struct reader *reader)
{
	struct vmstructs *tables = reader->tables;
	u64 address_at = vmstructs_get(tables, "JVMFlag::_addr|Flag::_addr");
	struct table table = {
		.next = memory_u64(reader->memory,
				   vmstructs_get(tables, "JVMFlag::flags|Flag::flags")),
		.stride = vmstructs_get(tables, "sizeof JVMFlag|sizeof Flag"),
		.name_at = vmstructs_get(tables, "JVMFlag::_name|Flag::_name"),
	};

	while (next_entry(reader, &table))
		put(tables, "-XX", ":", table.name, column(table.entry, address_at, 8));
}

int vmstructs_init(struct vmstructs *tables, struct object *library, u64 bias,
		   const struct memory *memory)
{
	struct reader reader = { tables, library, bias, memory, false };
	bool filled;

	*tables = (struct vmstructs){ 0 };
	filled = read_fields(&reader) && read_types(&reader) && read_constants(&reader);
	if (reader.incomplete || !filled) {
		vmstructs_deinit(tables);
		return reader.incomplete ? -ENOENT : -EAGAIN;
	}
	read_flags(&reader);
	return 0;
}

void vmstructs_deinit(struct vmstructs *tables)
{
	hashmap_deinit(&tables->values);
}

bool vmstructs_find(const struct vmstructs *tables, const char *names, u64 *value)
{
	for (;;) {
		size_t size = strcspn(names, "|");
		const struct hashmap_entry *entry =
			hashmap_find(&tables->values, XXH3_64bits(names, size));

		if (entry)
			*value = entry->value;
		if (entry || !names[size])
			return entry;
		names += size + 1;
	}
}

bool vmstructs_has(const struct vmstructs *tables, const char *names)
{
	u64 value;

	return vmstructs_find(tables, names, &value);
}

u64 vmstructs_get(const struct vmstructs *tables, const char *names)
{
	u64 value = 0;

	vmstructs_find(tables, names, &value);
	return value;
}

u64 vmstructs_need(struct vmstructs *tables, const char *names)
{
	u64 value = 0;

	if (!vmstructs_find(tables, names, &value) && !tables->missing)
		tables->missing = names;
	return value;
}

u64 vmstructs_flag(const struct vmstructs *tables, const struct memory *memory, const char *name,
		   size_t size, u64 fallback)
{
	AUTO_FREE char *key = xformat("-XX:%s", name);
	u64 address = vmstructs_get(tables, key);

	return address ? memory_uint(memory, address, size) : fallback;
}
