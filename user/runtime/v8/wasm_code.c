#include "runtime/v8/wasm_code.h"

#include <stdint.h>

/* How many words of each kind of object are searched. */
#define MANAGER_WORDS 32
#define MODULE_WORDS 96
#define CODE_WORDS 20
#define DESTRUCTOR_WORDS 8

#define SPACES_LIMIT 16384
#define TREE_DEPTH_LIMIT 64
#define NEW_CODE_LIMIT (1 << 17)
#define WASM_MAGIC 0x6d736100 /* "\0asm" */
#define BINARY_SIZE_LIMIT (1ULL << 30)
#define MANAGED_DESTRUCTOR 8 /* the offset of its pointer in a Managed (src/objects/managed.h) */

/* A node of libstdc++'s std::map. The map starts with a header of the same shape. */
struct tree_node {
	u64 color, parent, left, right;
	u64 key; /* in the header, the number of nodes */
	u64 value[2];
};

#define HEADER_WORDS 5

/* The start of a WasmCode. */
struct code_head {
	u64 module, start;
};

static bool may_be_pointer(u64 word)
{
	return word >= READ_BLOCK_SIZE && !(word % 8) && !(word >> ARCH_ADDRESS_BITS);
}

static bool read_at(struct reader *reader, u64 pointer, void *out, size_t size)
{
	return may_be_pointer(pointer) && !reader_read(reader, pointer, out, size);
}

/* Reads the root of the map whose header is `words`, at `address`. False if there is no such map.
 */
static bool read_root(struct reader *reader, const u64 *words, u64 address, struct tree_node *root)
{
	return !(u32)words[0] && may_be_pointer(words[2]) && may_be_pointer(words[3]) &&
	       read_at(reader, words[1], root, sizeof(*root)) && root->parent == address;
}

/* Moves from a root to the last node whose key is at most `key`. */
static bool descend(struct reader *reader, struct tree_node *node, u64 key)
{
	struct tree_node at = *node;
	bool found = false;

	for (int depth = 0; depth < TREE_DEPTH_LIMIT; depth++) {
		if (at.key <= key) {
			*node = at;
			found = true;
		}
		if (!read_at(reader, at.key <= key ? at.right : at.left, &at, sizeof(at)))
			break;
	}
	return found;
}

/* The manager has one map, from the start of each space to its end and its module. */
static bool read_spaces_root(const struct wasm_engine *engine, struct tree_node *root)
{
	u64 manager = 0, words[MANAGER_WORDS];

	if (!read_at(engine->reader, engine->state, &manager, sizeof(manager)) ||
	    !read_at(engine->reader, manager, words, sizeof(words)))
		return false;
	for (size_t i = 0; i + HEADER_WORDS <= MANAGER_WORDS; i++) {
		if (read_root(engine->reader, &words[i], manager + 8 * i, root))
			return root->key < root->value[0] && !(root->key % READ_BLOCK_SIZE);
	}
	return false;
}

void wasm_list_spaces(struct wasm_engine *engine, wasm_space_list *out)
{
	AUTO_VEC VEC(struct tree_node) nodes = { 0 };
	struct tree_node node;

	if (read_spaces_root(engine, &node))
		vec_push(&nodes, node);
	for (size_t i = 0; i < nodes.count && i < SPACES_LIMIT; i++) {
		const struct tree_node at = nodes.items[i];

		vec_push(out, { at.key, at.value[0], at.value[1] });
		if (read_at(engine->reader, at.left, &node, sizeof(node)))
			vec_push(&nodes, node);
		if (read_at(engine->reader, at.right, &node, sizeof(node)))
			vec_push(&nodes, node);
	}
	vec_sort(out, compare_leading_u64);
}

u64 wasm_module_at(struct wasm_engine *engine, u64 pc)
{
	struct tree_node node;

	return read_spaces_root(engine, &node) && descend(engine->reader, &node, pc) &&
			       pc < node.value[0]
		       ? node.value[1]
		       : 0;
}

/*
 * The script's Managed points to a ManagedPtrDestructor. That has the address of a shared pointer,
 * a function, and a handle that holds the Managed for as long as it lives.
 */
u64 wasm_module_of_script(struct v8_heap *heap, u64 script, u32 id)
{
	u64 managed, words[DESTRUCTOR_WORDS], word;

	if (heap->build->at.script_wasm_module < 0 || v8_script_id(heap, script) != id)
		return 0;
	managed = v8_field(heap, script, heap->build->at.script_wasm_module);
	if (!read_at(heap->reader, v8_field(heap, managed, MANAGED_DESTRUCTOR), words,
		     sizeof(words)))
		return 0;
	for (size_t i = 2; i < DESTRUCTOR_WORDS; i++) {
		if (read_at(heap->reader, words[i], &word, sizeof(word)) && word == managed)
			return read_at(heap->reader, words[i - 2], &word, sizeof(word)) ? word : 0;
	}
	return 0;
}

static bool is_code_of(struct reader *reader, u64 code, u64 module)
{
	struct code_head head;

	return read_at(reader, code, &head, sizeof(head)) && head.module == module;
}

/*
 * Tries to learn the layout from a table of jumps, whose WasmCode has these 32-bit members:
 *
 *   its size, a size of 0 for each of its tables, an index of -1, ..., another -1, ..., its flags
 *
 * In V8 10 the flags come before all of them. They start with its kind, which is the last of four
 * or five, and go on with the tier, which is 0.
 */
static bool learn_layout(struct wasm_engine *engine, u64 code)
{
	u32 members[2 * CODE_WORDS];
	size_t index = sizeof(struct code_head) / 4, size, flags;

	if (!read_at(engine->reader, code, members, sizeof(members)))
		return false;
	while (index < CODE_WORDS && members[index] != UINT32_MAX)
		index++;
	for (size = index - 1; size && !members[size]; size--)
		;
	if (index == CODE_WORDS || index - size < 4 || index - size > 6 || size < 6)
		return false;
	for (flags = index + 1; flags < 2 * CODE_WORDS && members[flags] != UINT32_MAX; flags++)
		;
	if (index - size == 4)
		flags = sizeof(struct code_head) / 4;
	while (flags < 2 * CODE_WORDS && (u8)members[flags] != 3 && (u8)members[flags] != 4)
		flags++;
	if (flags == 2 * CODE_WORDS)
		return false;
	engine->layout = (struct wasm_layout){ 4 * size, 4 * index, 4 * flags,
					       (u8)members[flags] == 4 ? 3 : 2 };
	return true;
}

/*
 * A pointer to its tables precedes its size. Their sizes follow: of the relocations, the source
 * positions, the inlining positions (from V8 11), and last the trapping instructions, which come
 * first among the tables.
 */
static bool read_code(const struct wasm_engine *engine, u64 code, u64 pc, struct wasm_code *out)
{
	const struct wasm_layout *at = &engine->layout;
	u8 bytes[8 * CODE_WORDS];
	u32 tier;

#define MEMBER(offset, width) uint_at(bytes, sizeof(bytes), offset, width)
	if (!read_at(engine->reader, code, bytes,
		     at->flags > at->index ? at->flags + 1 : at->index + 4))
		return false;
	tier = MEMBER(at->flags, 1) >> at->kind_bits & 3;
	*out = (struct wasm_code){
		.start = MEMBER(offsetof(struct code_head, start), 8),
		.size = MEMBER(at->size, 4),
		.function = MEMBER(at->flags, 1) % (1U << at->kind_bits)
				    ? -1
				    : (s32)MEMBER(at->index, 4),
		.tier = tier == 1 ? TIER_BASELINE : TIER_OPTIMIZED,
		.positions = MEMBER(at->size - 8, 8) + MEMBER(at->index - 4, 4) +
			     MEMBER(at->size + 4, 4),
		.positions_size = MEMBER(at->size + 8, 4),
		.inlinings_size = at->index - at->size > 16 ? MEMBER(at->size + 12, 4) : 0,
	};
#undef MEMBER
	return pc - out->start < out->size;
}

/* New code waits in a vector until V8 itself next looks for code. */
static bool search_new_code(const struct wasm_engine *engine, const u64 *vector, u64 module, u64 pc,
			    struct wasm_code *out)
{
	u64 size = vector[1] - vector[0];
	AUTO_FREE u64 *codes = NULL;

	if (may_be_pointer(vector[0]) && size && size <= vector[2] - vector[0])
		codes = reader_copy(engine->reader, vector[0], size, NEW_CODE_LIMIT * sizeof(u64));
	for (size_t i = codes ? size / sizeof(u64) : 0; i--;) {
		struct code_head head;

		if (read_at(engine->reader, codes[i], &head, sizeof(head)) &&
		    head.module == module && head.start <= pc &&
		    read_code(engine, codes[i], pc, out))
			return true;
	}
	return false;
}

/* The module has a map from the start of each piece of code to its WasmCode, and then that vector.
 */
bool wasm_find_code(struct wasm_engine *engine, u64 module, u64 pc, struct wasm_code *out)
{
	struct reader *reader = engine->reader;
	u64 words[MODULE_WORDS];
	struct tree_node node;

	if (!read_at(reader, module, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < MODULE_WORDS && !engine->layout.size; i++) {
		if (is_code_of(reader, words[i], module))
			learn_layout(engine, words[i]);
	}
	for (size_t i = 0; i + HEADER_WORDS + 3 <= MODULE_WORDS && engine->layout.size; i++) {
		u64 header = module + 8 * i;
		bool is_empty = !words[i + 1] && words[i + 2] == header && words[i + 3] == header;

		if (!is_empty && !(read_root(reader, &words[i], header, &node) &&
				   is_code_of(reader, node.value[0], module)))
			continue;
		if ((!is_empty && descend(reader, &node, pc) &&
		     read_code(engine, node.value[0], pc, out)) ||
		    search_new_code(engine, &words[i + HEADER_WORDS], module, pc, out))
			return true;
	}
	return false;
}

/* One member is a shared pointer to its address and size. */
bool wasm_find_binary(struct wasm_engine *engine, u64 module, u64 *address, u64 *size)
{
	u64 words[MODULE_WORDS], vector[2];
	u32 magic;

	if (!read_at(engine->reader, module, words, sizeof(words)))
		return false;
	for (size_t i = 0; i + 1 < MODULE_WORDS; i++) {
		if (words[i] - words[i + 1] == 16 &&
		    read_at(engine->reader, words[i], vector, sizeof(vector)) &&
		    vector[1] <= BINARY_SIZE_LIMIT &&
		    read_at(engine->reader, vector[0], &magic, sizeof(magic)) &&
		    magic == WASM_MAGIC) {
			*address = vector[0];
			*size = vector[1];
			return true;
		}
	}
	return false;
}
