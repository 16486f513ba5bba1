/* The format is Android's "Dalvik executable format"; the compact one is in ART's libdexfile. */
#include "runtime/art/dex.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/symbol.h"

/* Offsets in the header. Each table has its size and then its offset. */
#define FILE_SIZE_AT 0x20
#define ENDIAN_TAG_AT 0x28
#define STRINGS_AT 0x38
#define TYPES_AT 0x40
#define METHODS_AT 0x58
#define CLASSES_AT 0x60
#define DATA_AT 0x68
#define COMPACT_DEBUG_INFO_AT 0x74

#define LITTLE_ENDIAN_TAG 0x12345678
#define METHOD_ID_SIZE 8
#define CLASS_DEF_SIZE 32
#define METHOD_LIMIT 65536	      /* instructions name a method in 16 bits */
#define CLASS_LIMIT 65536	      /* and a type likewise */
#define CLASS_DATA_LIMIT (4U << 20)   /* several times what all fields and methods can need */
#define DEBUG_INFO_LIMIT (256U << 10) /* of one method */

#define COMPACT_SIZE_SHIFT 5
#define COMPACT_LONG_SIZE 0x10
#define COMPACT_BLOCK 16

enum debug_opcode {
	DEBUG_END,
	DEBUG_ADVANCE_PC,
	DEBUG_ADVANCE_LINE,
	DEBUG_START_LOCAL,
	DEBUG_START_LOCAL_EXTENDED,
	DEBUG_END_LOCAL,
	DEBUG_RESTART_LOCAL,
	DEBUG_SET_FILE = 9,
	DEBUG_FIRST_SPECIAL,
};

#define LINE_BASE (-4)
#define LINE_RANGE 15

struct dex {
	u8 *bytes;
	size_t size;
	bool compact;
	u64 data; /* where offsets to data count from: 0 unless it is compact */
	VEC(struct dex_method) methods;
};

static struct cursor cursor_at(const void *bytes, size_t size, u64 offset)
{
	struct cursor c = cursor_over(bytes, size);

	cursor_seek(&c, offset);
	return c;
}

static u32 word_at(const void *bytes, size_t size, u64 offset)
{
	return uint_at(bytes, size, offset, sizeof(u32));
}

static u32 word(const struct dex *dex, u64 offset)
{
	return word_at(dex->bytes, dex->size, offset);
}

static struct cursor data_at(const struct dex *dex, u64 offset)
{
	return cursor_at(dex->bytes, dex->size, dex->data + offset);
}

/* A row of one of the header's tables. */
static struct cursor row(const struct dex *dex, u32 table, u64 index, size_t size)
{
	struct cursor c = cursor_at(dex->bytes, dex->size, word(dex, table + 4) + index * size);

	c.failed |= index >= word(dex, table);
	return cursor_slice(&c, size);
}

static const char *string(const struct dex *dex, u32 index)
{
	struct cursor id = row(dex, STRINGS_AT, index, 4);
	struct cursor c = data_at(dex, cursor_u32(&id));

	cursor_uleb(&c); /* its length in UTF-16 */
	c = cursor_slice(&c, MIN(cursor_left(&c), SYMBOL_NAME_LIMIT));
	return id.failed ? "" : cursor_string(&c);
}

u64 dex_size(const void *header, size_t size)
{
	u64 own = word_at(header, size, FILE_SIZE_AT);
	u64 data_end = (u64)word_at(header, size, DATA_AT) + word_at(header, size, DATA_AT + 4);

	if (size < DEX_HEADER_SIZE || word_at(header, size, ENDIAN_TAG_AT) != LITTLE_ENDIAN_TAG)
		return 0;
	if (!memcmp(header, "cdex", 4))
		return MAX(own, data_end);
	return memcmp(header, "dex\n", 4) ? 0 : own;
}

/* A compact file has a block for every 16 methods: a bit for each with debug info, then deltas. */
static u32 compact_debug_info(const struct dex *dex, u32 index)
{
	u64 blocks = word(dex, COMPACT_DEBUG_INFO_AT), table = word(dex, COMPACT_DEBUG_INFO_AT + 4);
	struct cursor c = data_at(dex, blocks + table + index / COMPACT_BLOCK * 4ULL);
	u32 offset = word(dex, COMPACT_DEBUG_INFO_AT + 8), bit = 1U << index % COMPACT_BLOCK, mask;

	c = data_at(dex, blocks + cursor_u32(&c));
	mask = __builtin_bswap16(cursor_u16(&c));
	for (int deltas = __builtin_popcount(mask & (2 * bit - 1)); deltas; deltas--)
		offset += cursor_uleb(&c);
	return mask & bit && !c.failed ? offset : 0;
}

static bool read_code_item(const struct dex *dex, u32 offset, struct dex_method *method)
{
	struct cursor c = data_at(dex, offset);
	u64 units;

	if (dex->compact) {
		u32 flags = cursor_u32(&c) >> 16;

		units = flags >> COMPACT_SIZE_SHIFT;
		if (flags & COMPACT_LONG_SIZE) { /* the rest precedes the item, high half first */
			u32 halves = word(dex, dex->data + offset - 4);

			units += halves << 16 | halves >> 16;
		}
		method->debug_info = compact_debug_info(dex, method->index);
	} else {
		cursor_bytes(&c, 8); /* the counts of registers, arguments and try blocks */
		method->debug_info = cursor_u32(&c);
		units = cursor_u32(&c);
	}
	method->start = c.at;
	method->size = units * 2;
	return cursor_bytes(&c, units * 2);
}

static bool read_methods(struct dex *dex, struct cursor *c, u64 count, u32 source)
{
	struct dex_method method = { .source = source };

	for (u64 i = 0; i < count && !c->failed; i++) {
		u32 code;

		method.index += cursor_uleb(c);
		cursor_uleb(c); /* access flags */
		code = cursor_uleb(c);
		if (!code)
			continue;
		if (dex->methods.count == METHOD_LIMIT || !read_code_item(dex, code, &method))
			return false;
		vec_push(&dex->methods, method);
	}
	return !c->failed;
}

/* `budget` is the bytes that are left to read: classes that share their data would never end. */
static bool read_class(struct dex *dex, struct cursor definition, size_t *budget)
{
	u64 fields, direct, virtual;
	u32 source, offset;
	struct cursor c;

	cursor_seek(&definition, 16);
	source = cursor_u32(&definition);
	cursor_bytes(&definition, 4); /* annotations */
	offset = cursor_u32(&definition);
	if (!offset)
		return !definition.failed;
	c = data_at(dex, offset);
	c = cursor_slice(&c, MIN(cursor_left(&c), *budget));
	fields = (u32)cursor_uleb(&c);
	fields += (u32)cursor_uleb(&c);
	direct = cursor_uleb(&c);
	virtual = cursor_uleb(&c);
	for (u64 i = 0; i < 2 * fields && !c.failed; i++)
		cursor_uleb(&c);
	if (!read_methods(dex, &c, direct, source) || !read_methods(dex, &c, virtual, source))
		return false;
	*budget -= c.at;
	return true;
}

int dex_open(void *bytes, size_t size, struct dex **out)
{
	AUTO(dex) struct dex *dex = xcalloc(1, sizeof(*dex));
	size_t budget = MIN(size, CLASS_DATA_LIMIT);

	dex->bytes = bytes;
	dex->size = size;
	if (!dex_size(bytes, size))
		return -ENOEXEC;
	dex->compact = dex->bytes[0] == 'c';
	dex->data = dex->compact ? word(dex, DATA_AT + 4) : 0;
	for (u32 i = 0; i < word(dex, CLASSES_AT); i++) {
		if (i == CLASS_LIMIT ||
		    !read_class(dex, row(dex, CLASSES_AT, i, CLASS_DEF_SIZE), &budget))
			return -EBADMSG;
	}
	vec_sort(&dex->methods, compare_leading_u64);
	*out = TAKE(dex);
	return 0;
}

void dex_destroy(struct dex *dex)
{
	vec_free(&dex->methods);
	free(dex->bytes);
	free(dex);
}

const struct dex_method *dex_methods(const struct dex *dex, size_t *count)
{
	*count = dex->methods.count;
	return dex->methods.items;
}

const struct dex_method *dex_find(const struct dex *dex, u64 offset)
{
	size_t count = count_up_to(dex->methods.items, dex->methods.count,
				   sizeof(struct dex_method), offset);
	const struct dex_method *method = count ? &dex->methods.items[count - 1] : NULL;

	return method && offset - method->start < method->size ? method : NULL;
}

const struct dex_method *dex_find_index(const struct dex *dex, u32 index)
{
	vec_for_each(method, &dex->methods) {
		if (method->index == index)
			return method;
	}
	return NULL;
}

bool dex_shares_code(const struct dex *dex, const struct dex_method *method)
{
	const struct dex_method *first = dex->methods.items, *last = first + dex->methods.count - 1;

	return (method > first && method[-1].start == method->start) ||
	       (method < last && method[1].start == method->start);
}

char *dex_method_name(const struct dex *dex, u32 index)
{
	struct cursor id = row(dex, METHODS_AT, index, METHOD_ID_SIZE);
	struct cursor type = row(dex, TYPES_AT, cursor_u16(&id), 4);
	const char *owner = string(dex, cursor_u32(&type));
	int length = (int)strlen(owner);
	char *name;

	cursor_bytes(&id, 2); /* the prototype */
	if (id.failed || type.failed || owner[0] != 'L' || owner[length - 1] != ';')
		return xformat("method@%u", index);
	name = xformat("%.*s.%s", length - 2, owner + 1, string(dex, cursor_u32(&id)));
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

static void skip_numbers(struct cursor *c, u64 count)
{
	for (u64 i = 0; i < count && !c->failed; i++)
		cursor_uleb(c);
}

/* Runs one opcode of the debug info's state machine. True if it has completed a position. */
static bool run_opcode(const struct dex *dex, struct cursor *c, u8 opcode, struct dex_position *at)
{
	switch (opcode) {
	case DEBUG_ADVANCE_PC:
		at->offset += cursor_uleb(c) * 2;
		return false;
	case DEBUG_ADVANCE_LINE:
		at->line += (u32)cursor_sleb(c);
		return false;
	case DEBUG_START_LOCAL:
	case DEBUG_START_LOCAL_EXTENDED:
		skip_numbers(c, opcode == DEBUG_START_LOCAL ? 3 : 4);
		return false;
	case DEBUG_END_LOCAL:
	case DEBUG_RESTART_LOCAL:
		skip_numbers(c, 1);
		return false;
	case DEBUG_SET_FILE:
		at->file = string(dex, cursor_uleb(c) - 1);
		return false;
	case DEBUG_FIRST_SPECIAL ... 0xff:
		at->offset += (opcode - DEBUG_FIRST_SPECIAL) / LINE_RANGE * 2;
		at->line += (opcode - DEBUG_FIRST_SPECIAL) % LINE_RANGE + LINE_BASE;
		return true;
	default:
		return false;
	}
}

void dex_positions(const struct dex *dex, const struct dex_method *method, dex_position_list *out)
{
	struct dex_position at = { .file = string(dex, method->source) };
	struct cursor c = data_at(dex, method->debug_info);

	if (!method->debug_info)
		return;
	c = cursor_slice(&c, MIN(cursor_left(&c), DEBUG_INFO_LIMIT));
	at.line = cursor_uleb(&c);
	skip_numbers(&c, cursor_uleb(&c)); /* the names of the parameters */
	for (u8 opcode; (opcode = cursor_u8(&c)) != DEBUG_END;) {
		if (run_opcode(dex, &c, opcode, &at))
			vec_push(out, at);
	}
}

struct dex_position dex_position_at(const struct dex *dex, const struct dex_method *method,
				    u32 offset, struct dex_position *first)
{
	struct dex_position found = { .file = string(dex, method->source) };
	AUTO_VEC dex_position_list positions = { 0 };

	dex_positions(dex, method, &positions);
	*first = positions.count ? positions.items[0] : found;
	vec_for_each(position, &positions) {
		if (position->offset <= offset)
			found = *position;
	}
	return found;
}
