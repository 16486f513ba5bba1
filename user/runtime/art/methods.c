#include "runtime/art/methods.h"

#include "base/clock.h"
#include "base/util.h"

/* runtime/art_method.h, runtime/mirror/{class,dex_cache}.h and libdexfile/dex/dex_file.h */
#define METHOD_CLASS 0
#define METHOD_DEX_INDEX 12
#define CLASS_DEX_CACHE 16
#define DEX_CACHE_DEX_FILE 16
#define DEX_FILE_BEGIN 8

/* How much of art::Runtime and of art::jit::JitCodeCache is searched. */
#define RUNTIME_WORDS 256
#define CODE_CACHE_WORDS 256
#define SEARCH_PAUSE SECOND
#define TREE_DEPTH_LIMIT 64

/* A node of a std::map. Each C++ library has its own order for the links and the colour. */
struct node {
	u64 links[4];
	u64 key, value;
};

struct lookup {
	struct reader *reader;
	u64 start, end, code;
};

bool method_identify(struct reader *reader, u64 method, struct method_id *out)
{
	u64 class, dex_cache, dex_file;

	reader->failed = false;
	class = reader_u32(reader, method + METHOD_CLASS);
	dex_cache = reader_u32(reader, class + CLASS_DEX_CACHE);
	dex_file = reader_u64(reader, dex_cache + DEX_CACHE_DEX_FILE);
	out->dex_start = reader_u64(reader, dex_file + DEX_FILE_BEGIN);
	out->index = reader_u32(reader, method + METHOD_DEX_INDEX);
	return !reader->failed;
}

static bool may_be_object(u64 address)
{
	return address >= READ_BLOCK_SIZE && !(address % sizeof(u64)) &&
	       !(address >> ARCH_ADDRESS_BITS);
}

static bool read_node(const struct lookup *lookup, u64 address, struct node *out)
{
	return may_be_object(address) && !reader_read(lookup->reader, address, out, sizeof(*out)) &&
	       out->key >= lookup->start && out->key < lookup->end && may_be_object(out->value);
}

/* A child is a neighbour other than the parent, and its key tells on which side it is. */
static u64 search_tree(const struct lookup *lookup, u64 root)
{
	u64 at = root, parent = 0;
	struct node node, next;

	if (!read_node(lookup, at, &node))
		return 0;
	for (int depth = 0; depth < TREE_DEPTH_LIMIT && node.key != lookup->code; depth++) {
		size_t i = 0;

		while (i < ARRAY_SIZE(node.links) &&
		       (node.links[i] == parent || !read_node(lookup, node.links[i], &next) ||
			(next.key < node.key) != (lookup->code < node.key)))
			i++;
		if (i == ARRAY_SIZE(node.links))
			return 0;
		parent = at;
		at = node.links[i];
		node = next;
	}
	return node.key == lookup->code ? node.value : 0;
}

/* Among its members are the start of the JIT's memory, and the root of `method_code_map_`. */
static u64 search_code_cache(const struct lookup *lookup, u64 address)
{
	u64 words[CODE_CACHE_WORDS], method = 0;
	size_t i = 0;

	if (!may_be_object(address) || reader_read(lookup->reader, address, words, sizeof(words)))
		return 0;
	while (i < CODE_CACHE_WORDS && words[i] != lookup->start)
		i++;
	for (; i < CODE_CACHE_WORDS && !method; i++)
		method = search_tree(lookup, words[i]);
	return method;
}

u64 jit_methods_find(struct jit_methods *methods, struct reader *reader, u64 start, u64 end,
		     u64 code)
{
	struct lookup lookup = { reader, start, end, code };
	u64 runtime, method = search_code_cache(&lookup, methods->code_cache);

	if (methods->code_cache || clock_now() < methods->searched_at + SEARCH_PAUSE)
		return method;
	methods->searched_at = clock_now();
	runtime = reader_u64(reader, methods->runtime_slot);
	for (u64 i = 0; i < RUNTIME_WORDS && !method; i++) {
		u64 member = reader_u64(reader, runtime + i * sizeof(u64));

		method = search_code_cache(&lookup, member);
		methods->code_cache = method ? member : 0;
	}
	return method;
}
