#include "runtime/hotspot/vmstructs.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cursor.h"

#define MAX_ENTRIES 8192
#define MAX_STRIDE 128
#define MAX_NAME 160

struct export_search {
	struct object *library;
	bool incomplete;
};

static u64 find_export(struct export_search *search, const char *table, const char *suffix)
{
	AUTO_FREE char *name = xformat("gHotSpotVM%s%s", table, suffix);
	struct object_symbol symbol;

	if (object_find_export(search->library, name, &symbol))
		return symbol.address;
	search->incomplete = true;
	return 0;
}

static struct vmstructs_table_exports find_table(struct export_search *search, const char *table,
						 const char *name_column)
{
	return (struct vmstructs_table_exports){ find_export(search, table, "s"),
						 find_export(search, table, "EntryArrayStride"),
						 find_export(search, table, name_column) };
}

bool vmstructs_find_exports(struct object *library, struct vmstructs_exports *out)
{
	struct export_search search = { library, false };

	out->fields = find_table(&search, "Struct", "EntryTypeNameOffset");
	out->types = find_table(&search, "Type", "EntryTypeNameOffset");
	out->constants = find_table(&search, "IntConstant", "EntryNameOffset");
	out->field_name_at = find_export(&search, "Struct", "EntryFieldNameOffset");
	out->field_is_static_at = find_export(&search, "Struct", "EntryIsStaticOffset");
	out->field_offset_at = find_export(&search, "Struct", "EntryOffsetOffset");
	out->field_address_at = find_export(&search, "Struct", "EntryAddressOffset");
	out->type_size_at = find_export(&search, "Type", "EntrySizeOffset");
	out->constant_value_at = find_export(&search, "IntConstant", "EntryValueOffset");
	return !search.incomplete;
}

struct loading {
	struct vmstructs *tables;
	const struct vmstructs_exports *exports;
	u64 bias;
	struct reader *reader;
};

static u64 variable(const struct loading *loading, u64 address)
{
	return reader_u64(loading->reader, address + loading->bias);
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

static struct table open_table(const struct loading *loading,
			       const struct vmstructs_table_exports *exports)
{
	return (struct table){ .next = variable(loading, exports->entries),
			       .stride = variable(loading, exports->stride),
			       .name_at = variable(loading, exports->name_at) };
}

static bool next_entry(const struct loading *loading, struct table *table)
{
	if (table->count == MAX_ENTRIES || table->stride > MAX_STRIDE ||
	    reader_read(loading->reader, table->next, table->entry, table->stride) ||
	    reader_string(loading->reader, column(table->entry, table->name_at, 8), table->name,
			  sizeof(table->name)))
		return false;
	table->next += table->stride;
	table->count++;
	return true;
}

static u32 read_fields(const struct loading *loading)
{
	struct table table = open_table(loading, &loading->exports->fields);
	u64 field_at = variable(loading, loading->exports->field_name_at);
	u64 static_at = variable(loading, loading->exports->field_is_static_at);
	u64 offset_at = variable(loading, loading->exports->field_offset_at);
	u64 address_at = variable(loading, loading->exports->field_address_at);
	char field[MAX_NAME];

	while (next_entry(loading, &table)) {
		u64 value_at = column(table.entry, static_at, 4) ? address_at : offset_at;

		if (!reader_string(loading->reader, column(table.entry, field_at, 8), field,
				   sizeof(field)))
			put(loading->tables, table.name, "::", field,
			    column(table.entry, value_at, 8));
	}
	return table.count;
}

static u32 read_types(const struct loading *loading)
{
	struct table table = open_table(loading, &loading->exports->types);
	u64 size_at = variable(loading, loading->exports->type_size_at);

	while (next_entry(loading, &table))
		put(loading->tables, "sizeof", " ", table.name, column(table.entry, size_at, 8));
	return table.count;
}

static u32 read_constants(const struct loading *loading)
{
	struct table table = open_table(loading, &loading->exports->constants);
	u64 value_at = variable(loading, loading->exports->constant_value_at);

	while (next_entry(loading, &table))
		put(loading->tables, "", "", table.name, column(table.entry, value_at, 4));
	return table.count;
}

/* Flags go in as `-XX:Name`, with the address of their value. */
static void read_flags(const struct loading *loading)
{
	struct vmstructs *tables = loading->tables;
	u64 address_at = vmstructs_get(tables, "JVMFlag::_addr|Flag::_addr");
	struct table table = {
		.next = reader_u64(loading->reader,
				   vmstructs_get(tables, "JVMFlag::flags|Flag::flags")),
		.stride = vmstructs_get(tables, "sizeof JVMFlag|sizeof Flag"),
		.name_at = vmstructs_get(tables, "JVMFlag::_name|Flag::_name"),
	};

	while (next_entry(loading, &table))
		put(tables, "-XX", ":", table.name, column(table.entry, address_at, 8));
}

int vmstructs_init(struct vmstructs *tables, const struct vmstructs_exports *exports, u64 bias,
		   struct reader *reader)
{
	const struct loading loading = { tables, exports, bias, reader };

	READER_CACHE_PAGES(reader);
	*tables = (struct vmstructs){ 0 };
	if (!read_fields(&loading) || !read_types(&loading) || !read_constants(&loading) ||
	    reader->failed) {
		vmstructs_deinit(tables);
		return -EAGAIN;
	}
	read_flags(&loading);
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

u64 vmstructs_flag(const struct vmstructs *tables, struct reader *reader, const char *name,
		   size_t size, u64 fallback)
{
	AUTO_FREE char *key = xformat("-XX:%s", name);
	u64 address = vmstructs_get(tables, key);

	return address ? reader_uint(reader, address, size) : fallback;
}
