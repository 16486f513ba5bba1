/* The format is that of OMR's genBinaryBlob.cpp: a header, the types, and then their strings. */
#include "runtime/openj9/ddr.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cursor.h"

#define BLOB_VERSION 1
#define NAME_LIMIT 256 /* longer names are cut, so that a blob cannot make the work quadratic */

enum seed {
	SEED_TYPE,
	SEED_CONSTANT
};

static u64 hash_text(const char *text, u64 seed)
{
	return XXH64(text, strlen(text), seed);
}

/* Hashes the string that the next word of `types` points to. */
static u64 hash_name(struct cursor *types, struct cursor strings, u64 seed)
{
	const void *name;
	u16 size;

	cursor_seek(&strings, cursor_u32(types));
	size = cursor_u16(&strings);
	name = cursor_bytes(&strings, size);
	types->failed |= strings.failed;
	return name ? XXH64(name, size < NAME_LIMIT ? size : NAME_LIMIT, seed) : 0;
}

static void parse_type(struct ddr *ddr, struct cursor *types, struct cursor strings)
{
	u64 type = hash_name(types, strings, SEED_TYPE);
	u32 fields, constants;

	cursor_bytes(types, sizeof(u32)); /* its base class */
	hashmap_put(&ddr->values, type)->value = cursor_u32(types);
	fields = cursor_u32(types);
	constants = cursor_u32(types);
	for (u32 i = 0; i < fields && !types->failed; i++) {
		u64 key = hash_name(types, strings, type);

		cursor_bytes(types, sizeof(u32)); /* its type */
		hashmap_put(&ddr->values, key)->value = cursor_u32(types);
	}
	for (u32 i = 0; i < constants && !types->failed; i++) {
		u64 key = hash_name(types, strings, SEED_CONSTANT);

		hashmap_put(&ddr->values, key)->value = cursor_u64(types);
	}
}

int ddr_parse(struct ddr *ddr, const void *data, size_t size)
{
	struct cursor blob = cursor_over(data, size), types, strings;
	u32 version = cursor_u32(&blob);
	u8 word_size = cursor_u32(&blob) >> 8;
	u32 types_size = cursor_u32(&blob), strings_size = cursor_u32(&blob);
	u32 count = cursor_u32(&blob);

	*ddr = (struct ddr){ 0 };
	if (!blob.failed && (version != BLOB_VERSION || word_size != sizeof(u64)))
		return -EOPNOTSUPP;
	types = cursor_slice(&blob, types_size);
	strings = cursor_slice(&blob, strings_size);
	for (u32 i = 0; i < count && !types.failed; i++)
		parse_type(ddr, &types, strings);
	if (!blob.failed && !types.failed)
		return 0;
	ddr_deinit(ddr);
	return -EBADMSG;
}

void ddr_deinit(struct ddr *ddr)
{
	hashmap_deinit(&ddr->values);
}

static bool find(const struct ddr *ddr, u64 key, u64 *out)
{
	const struct hashmap_entry *entry = hashmap_find(&ddr->values, key);

	if (entry)
		*out = entry->value;
	return entry != NULL;
}

bool ddr_size(const struct ddr *ddr, const char *type, u64 *out)
{
	return find(ddr, hash_text(type, SEED_TYPE), out);
}

bool ddr_offset(const struct ddr *ddr, const char *type, const char *field, u64 *out)
{
	return find(ddr, hash_text(field, hash_text(type, SEED_TYPE)), out);
}

bool ddr_constant(const struct ddr *ddr, const char *name, u64 *out)
{
	return find(ddr, hash_text(name, SEED_CONSTANT), out);
}
