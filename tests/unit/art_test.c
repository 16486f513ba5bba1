/* The parts of the ART runtime that need no VM: stack maps, and the JIT's map of its code. */
#include <unistd.h>

#include "art.h"
#include "runtime/art/code_info.h"
#include "runtime/art/methods.h"
#include "unit.h"

/*
 * What ART 11's dex2oat wrote for outer(), with middle() inlined, and for the stub of stay():
 *
 *   static void outer() { middle(); }
 *   static void middle() { sink++; stay(); }
 *
 * By dexdump, middle() is method 1 and calls at 6. By objdump, that call returns to 0x4a, and the
 * check for a suspension at the entry to 0x57.
 */
static const u8 outer_info[32] = "\x11\x0e\xc0\x00\x00\x01\x19\x03\x17\x00\x01\x90\x68\x39\xb6\x80"
				 "\x09\x80\xf8\x21\x02";
static const u8 stub_info[32] = "\x80\xde\x00\x28\xf0\x01\x00\xf0";

static int read_own(void *arg UNUSED, u64 address, void *out, size_t size)
{
	CLEANUP(memory_deinit) struct memory own = { .fd = -1 };

	return memory_init(&own, getpid()) ?: memory_read(&own, address, out, size);
}

static const struct memory own_memory = { .fd = -1, .source = read_own };

static struct code_place place_at(const u8 *info, u32 offset)
{
	struct reader reader = { .memory = &own_memory };
	struct code_place place;

	/* The masks of saved registers in these bytes fit only the architecture that they are from.
	 */
	if (ART_SAVED_MASK_BYTES != 3)
		skip();
	assert_true(code_info_read(&reader, (u64)info, offset, &place));
	assert_false(reader.failed);
	return place;
}

TEST(a_call_has_its_bytecode_and_the_methods_that_are_inlined_there)
{
	struct code_place call = place_at(outer_info, 0x4a), entry = place_at(outer_info, 0x57);

	assert_int_equal(call.scope_count, 2);
	assert_int_equal(call.scopes[0].dex_pc, 0);
	assert_int_equal(call.scopes[1].dex_pc, 6);
	assert_int_equal(call.scopes[1].method_index, 1);
	assert_int_equal(call.scopes[1].method, 0);
	assert_int_equal(entry.scope_count, 1);
	assert_int_equal(entry.scopes[0].dex_pc, 0);
}

TEST(a_place_with_no_stack_map_is_the_method_alone)
{
	struct code_place places[] = { place_at(outer_info, 0), place_at(outer_info, 0x4b),
				       place_at(stub_info, 0x80) };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		assert_int_equal(places[i].scope_count, 1);
		assert_int_equal(places[i].scopes[0].dex_pc, NO_DEX_PC);
		assert_false(places[i].is_bare_stub);
	}
}

TEST(other_bytes_are_no_code_info)
{
	static const u8 text[32] = "/data/app/classes.dex";
	struct reader reader = { .memory = &own_memory };
	struct code_place place;

	assert_false(code_info_read(&reader, (u64)text, 0x4a, &place));
	assert_false(code_info_read(&reader, (u64)outer_info + 1, 0x4a, &place));
}

#define CODE_START 0x40000000ULL
#define CODE_END 0x42000000ULL
#define NODE_COUNT 31
#define CODE_OF(index) (CODE_START + 0x100ULL * (1 + (index)))
#define METHOD_OF(index) (0x70000000ULL + 0x28ULL * (index))

/* Where a C++ library keeps the links in a node of a std::map. */
struct links {
	int parent, left, right;
};

static u64 build_tree(u64 nodes[][6], struct links at, int first, int end, u64 parent)
{
	int middle = (first + end) / 2;
	u64 *node = nodes[middle];

	if (first == end)
		return 0;
	node[at.parent] = parent;
	node[at.left] = build_tree(nodes, at, first, middle, (u64)node);
	node[at.right] = build_tree(nodes, at, middle + 1, end, (u64)node);
	node[4] = CODE_OF(middle);
	node[5] = METHOD_OF(middle);
	return (u64)node;
}

static void assert_all_methods_are_found(struct links at)
{
	u64 nodes[NODE_COUNT][6] = { 0 }, cache[256] = { 0 }, runtime[256] = { 0 };
	u64 instance = (u64)runtime;
	struct jit_methods methods = { .runtime_slot = (u64)&instance };
	struct reader reader = { .memory = &own_memory };

	runtime[3] = (u64)nodes;
	runtime[70] = (u64)cache;
	cache[20] = CODE_START;
	cache[100] = (u64)nodes[0];
	cache[101] = build_tree(nodes, at, 0, NODE_COUNT, (u64)&cache[101]);
	for (int i = NODE_COUNT; i--;)
		assert_int_equal(
			jit_methods_find(&methods, &reader, CODE_START, CODE_END, CODE_OF(i)),
			METHOD_OF(i));
	assert_int_equal(jit_methods_find(&methods, &reader, CODE_START, CODE_END, CODE_OF(3) + 16),
			 0);
}

TEST(the_method_of_jit_code_is_found_in_the_maps_of_both_c_plus_plus_libraries)
{
	assert_all_methods_are_found((struct links){ .parent = 1, .left = 2, .right = 3 });
	assert_all_methods_are_found((struct links){ .left = 0, .right = 1, .parent = 2 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_has_its_bytecode_and_the_methods_that_are_inlined_there),
		cmocka_unit_test(a_place_with_no_stack_map_is_the_method_alone),
		cmocka_unit_test(other_bytes_are_no_code_info),
		cmocka_unit_test(
			the_method_of_jit_code_is_found_in_the_maps_of_both_c_plus_plus_libraries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
