/* Names, lines and inlined calls from every source that an object can have. */
#include <ftw.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "objects.h"

#include "arch/elf_machine.h"
#include "arch/frame_state.h"
#include "object/demangle.h"
#include "object/internal.h"
#include "object/lines.h"

#define HIDDEN "_ZN4shopL6hiddenEi"
#define INLINED_CHAIN "shop::hidden:23;shop::fill<shop::Cart>:18;shop::Cart::add:12"

/* The last byte of the first call in hidden(), as a walk gives it, and where that call leads. */
static u64 find_call(struct object *object, u64 *target)
{
	struct object_symbol function = symbol_of(object, HIDDEN);
	struct instruction in = { .address = function.address };

	while (in.operation != OP_CALL) {
		u64 at = in.address + in.size;
		u8 code[16];

		assert_in_range(at, function.address, function.address + 48);
		assert_int_equal(object_read(object, at, code, sizeof(code)), 0);
		in = instruction_decode(code, sizeof(code), at);
	}
	if (target)
		*target = in.target;
	return in.address + in.size - 1;
}

static void inlined_calls_have_their_names_and_lines(void **state UNUSED)
{
	static const char *const names[] = { "names.so",
					     "names-clang.so",
					     "names-linked.so",
					     "dwarf/zstd.so",
					     "dwarf/zlib-gnu.so",
					     "dwarf/gold.so",
					     "dwarf/lld.so",
					     "dwarf/mold.so",
					     "dwarf/dwz.so",
					     "dwarf/dwz5.so",
					     "dwarf/split-gcc4.so",
					     "dwarf/split-gcc5.so",
					     "dwarf/split-clang4.so",
					     "dwarf/split-clang5.so",
					     "dwarf/package-gcc4.so",
					     "dwarf/package-gcc5.so",
					     "dwarf/package-clang4.so",
					     "dwarf/package-clang5.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO(object) struct object *object = open_object(names[i]);
		CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };
		u64 call = find_call(object, NULL);

		assert_names(object, call, INLINED_CHAIN);
		object_trim(object);
		object_symbolize(object, call, &list);
		vec_for_each(symbol, &list.symbols)
			assert_true(ends_with(symbol->file, "names.cc"));
		assert_int_equal(list.code_start, symbol_of(object, HIDDEN).address);
		assert_int_equal(list.code_size, symbol_of(object, HIDDEN).size);
		assert_null(object_take_lines_problem(object));
	}
}

static void plt_entries_are_named_by_their_target(void **state UNUSED)
{
	static const char *const names[] = { "names.so", "names-sysv.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO(object) struct object *object = open_object(names[i]);
		u64 entry;

		find_call(object, &entry);
		for (int offset = 0; offset < 16; offset++)
			assert_names(object, entry + offset, "probe@plt");
		/* Only x86-64 has this second kind. */
		if (machine_elf_number() == EM_X86_64)
			assert_names(object, elf_file_section(object->file, ".plt.got")->sh_addr,
				     "__cxa_finalize@plt");
	}
}

static void a_function_without_a_symbol_is_named_by_its_start(void **state UNUSED)
{
	static const char *const functions[] = { HIDDEN, "register_tm_clones" /* it has no FDE */ };
	AUTO(object) struct object *whole = open_object("names.so");
	AUTO(object) struct object *stripped = open_object("names-stripped.so");
	u64 start = symbol_of(whole, functions[0]).address;
	AUTO_FREE char *name = xformat("names-stripped.so+0x%llx", start);
	AUTO_FREE char *first = names_at(stripped, symbol_of(whole, functions[1]).address + 1);

	assert_names(stripped, start, name);
	assert_names(stripped, find_call(whole, NULL), name);
	assert_names(stripped, symbol_of(whole, functions[1]).address + 20, first);
	assert_names(stripped, 0x123456789, "names-stripped.so+0x123456789");
}

/* This function of musl's has no size, and the one after it has no symbol. */
static void a_symbol_without_a_size_ends_with_its_function(void **state UNUSED)
{
	AUTO(object) struct object *musl = open_object(MUSL);
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };
	const char *name = machine_elf_number() == EM_X86_64 ? "memset" : "setjmp";
	u64 start = symbol_of(musl, name).address;
	AUTO_FREE char *next = NULL;

	object_symbolize(musl, start + (HAS_LINK_REGISTER ? 40 : 100), &list);
	assert_string_equal(list.symbols.items[0].name, name);
	next = names_at(musl, start + list.code_size);
	assert_true(starts_with(next, "libc.so+0x"));
}

static void gnu_debugdata_names_local_functions(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("names-mini.so");

	assert_names(object, find_call(object, NULL), "shop::hidden");
}

static int count_counters(void *arg, const struct object_symbol *symbol)
{
	*(int *)arg += !strcmp(symbol->name, "counter");
	return 0;
}

static void exports_are_found_through_either_hash_table(void **state UNUSED)
{
	static const char *const names[] = { "names.so", "names-sysv.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO(object) struct object *object = open_object(names[i]);
		struct object_symbol symbol;
		int value = 0, count = 0;

		assert_false(object_find_export(object, HIDDEN, &symbol));
		assert_false(object_find_export(object, "probe", &symbol));
		assert_true(object_find_export(object, "counter", &symbol));
		assert_int_equal(symbol.type, STT_OBJECT);
		assert_int_equal(object_read(object, symbol.address, &value, symbol.size), 0);
		assert_int_equal(value, 7);
		object_each_symbol(object, count_counters, &count);
		assert_int_equal(count, 2); /* in .dynsym and .symtab */
	}
}

static void the_usual_alias_and_version_are_chosen(void **state UNUSED)
{
	static const char *const names[] = { "malloc", "free", "write", "fopen", "strtol" };
	AUTO(object) struct object *libc = open_object(LIBRARY("libc.so.6"));
	struct object_symbol symbol;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *found = names_at(libc, symbol_of(libc, names[i]).address);

		/* The line comes from libc6-dbg, by build id. */
		assert_non_null(strchr(found, ':'));
		*strchrnul(found, ':') = 0;
		assert_string_equal(found, names[i]);
	}
	assert_true(object_find_export(libc, "memcpy", &symbol));
	assert_int_equal(symbol.type, STT_GNU_IFUNC); /* the old version is a plain function */
}

static void offsets_and_addresses_convert_both_ways(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("go-chain");
	const Elf64_Shdr *text = elf_file_section(object->file, ".text");
	u64 result = 0;

	assert_true(object_offset_to_address(object, text->sh_offset, &result));
	assert_int_equal(result, text->sh_addr);
	assert_true(object_address_to_offset(object, text->sh_addr, &result));
	assert_int_equal(result, text->sh_offset);
	assert_false(object_offset_to_address(object, 1ULL << 40, &result));
}

static void put_file(const char *root, const char *name, const struct blob *bytes)
{
	AUTO_FREE char *path = xformat("%s/%s", root, name);
	AUTO_CLOSE int fd = -1;

	for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = 0;
		mkdir(path, 0700);
	}
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	assert_int_equal(file_write_all(fd, bytes->data, bytes->size), 0);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

/* Opens a workload as /lib/a.so in a root that has `debug` at `place`, and is gone afterwards. */
static struct object *open_beside(const char *name, const char *place, const struct blob *debug)
{
	char root[] = "/tmp/unspool-root-XXXXXX";
	AUTO_CLOSE int root_fd = open(mkdtemp(root), O_PATH | O_CLOEXEC);
	AUTO_FREE char *path = path_of(name);
	struct object *object = NULL;

	put_file(root, place, debug);
	assert_int_equal(
		object_open(open(path, O_RDONLY | O_CLOEXEC), "/lib/a.so", root_fd, &object), 0);
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return object;
}

static void a_debug_file_is_found_by_build_id_in_the_targets_root(void **state UNUSED)
{
	AUTO(object) struct object *whole = open_object("names.so"), *found = NULL, *other = NULL;
	AUTO_BLOB struct blob right = read_bytes("names.so"), wrong = read_bytes("names-clang.so");
	const char *id = object_build_id(whole);
	AUTO_FREE char *place = xformat("usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
	struct object_symbol symbol;

	assert_int_equal(strlen(id), 40);
	found = open_beside("names-stripped.so", place, &right);
	assert_names(found, find_call(whole, NULL), INLINED_CHAIN);
	other = open_beside("names-stripped.so", place, &wrong);
	assert_false(object_find_symbol(other, HIDDEN, &symbol));
}

static void a_linked_debug_file_must_have_the_right_checksum(void **state UNUSED)
{
	static const char *const places[] = {
		"lib/names-linked.so.debug",
		"lib/.debug/names-linked.so.debug",
		"usr/lib/debug/lib/names-linked.so.debug",
	};
	AUTO_BLOB struct blob debug = read_bytes("names-linked.so.debug");
	AUTO(object) struct object *stale = NULL;
	struct object_symbol symbol;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO(object)
		struct object *object = open_beside("names-linked.so", places[i], &debug);

		assert_true(object_find_symbol(object, HIDDEN, &symbol));
	}
	debug.data[EI_PAD]++;
	stale = open_beside("names-linked.so", places[0], &debug);
	assert_false(object_find_symbol(stale, HIDDEN, &symbol));
}

static void split_dwarf_is_found_in_the_targets_root(void **state UNUSED)
{
	char root[] = "/tmp/unspool-root-XXXXXX";
	AUTO_BLOB struct blob package = read_bytes("dwarf/package-gcc5.so.dwp");
	AUTO_FREE char *path = path_of("dwarf/package-gcc5.so");
	AUTO(object) struct object *object = NULL;
	int root_fd = open(mkdtemp(root), O_PATH | O_CLOEXEC);

	put_file(root, "lib/a.so.dwp", &package);
	assert_int_equal(
		object_open(open(path, O_RDONLY | O_CLOEXEC), "/lib/a.so", root_fd, &object), 0);
	close(root_fd);
	assert_names(object, find_call(object, NULL), INLINED_CHAIN);
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_problem(const struct blob *bytes, const char *start, const char *cause)
{
	AUTO(object) struct object *object = open_bytes(bytes);
	AUTO_FREE char *found = names_at(object, find_call(object, NULL));

	assert_true(starts_with(found, start));
	assert_non_null(strstr(object_take_lines_problem(object) ?: "", cause));
	assert_null(object_take_lines_problem(object));
}

static void dwarf_that_is_missing_or_unreadable_is_told_of_once(void **state UNUSED)
{
	AUTO_BLOB struct blob split = read_bytes("dwarf/package-gcc5.so");
	AUTO_BLOB struct blob shrunk = read_bytes("dwarf/dwz5.so");
	AUTO_BLOB struct blob packed = read_bytes("dwarf/zstd.so");

	assert_problem(&split, "shop::hidden:12", "package-gcc5.so.dwo is missing");
	assert_problem(&shrunk, "shop::hidden:23", "dwz5.so.shared, which is missing");
	((Elf64_Chdr *)(packed.data + section_in(&packed, ".debug_info")->sh_offset))->ch_type = 9;
	assert_problem(&packed, "shop::hidden", "compressed with neither");
}

static void a_damaged_package_costs_only_inlined_calls(void **state UNUSED)
{
	static const char *const names[] = { "dwarf/package-gcc4.so", "dwarf/package-clang5.so" };
	char root[] = "/tmp/unspool-root-XXXXXX";
	AUTO_CLOSE int root_fd = open(mkdtemp(root), O_PATH | O_CLOEXEC);
	unsigned int seed = 1;

	for (int round = 0; round < 600; round++) {
		AUTO_FREE char *path = path_of(names[round % 2]), *found = NULL;
		AUTO_FREE char *package_name = xformat("%s.dwp", names[round % 2]);
		AUTO_BLOB struct blob package = read_bytes(package_name);
		AUTO(object) struct object *object = NULL;

		for (int i = 0; i <= round / 20; i++)
			package.data[rand_r(&seed) % package.size] = rand_r(&seed);
		put_file(root, "a.so.dwp", &package);
		assert_int_equal(
			object_open(open(path, O_RDONLY | O_CLOEXEC), "/a.so", root_fd, &object),
			0);
		found = names_at(object, find_call(object, NULL));
		assert_true(starts_with(found, "shop::hidden"));
	}
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void debuginfod_is_asked_only_when_it_is_configured(void **state UNUSED)
{
	AUTO(object) struct object *whole = open_object("names.so");
	AUTO(object) struct object *before = open_object("names-stripped.so");
	AUTO(object) struct object *after = open_object("names-stripped.so");
	AUTO_BLOB struct blob debug = read_bytes("names.so");
	AUTO_FREE char *place = xformat("buildid/%s/debuginfo", object_build_id(whole));
	char root[] = "/tmp/unspool-server-XXXXXX";
	AUTO_FREE char *url = xformat("file://%s", mkdtemp(root)),
		       *cache = xformat("%s/cache", root);
	AUTO_FREE char *unnamed = NULL;

	put_file(root, place, &debug);
	setenv("DEBUGINFOD_CACHE_PATH", cache, true);
	unnamed = names_at(before, find_call(whole, NULL));
	assert_true(starts_with(unnamed, "names-stripped.so+"));
	setenv("DEBUGINFOD_URLS", url, true);
	assert_names(after, find_call(whole, NULL), INLINED_CHAIN);
	unsetenv("DEBUGINFOD_URLS");
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void a_jits_relocatable_image_has_absolute_addresses(void **state UNUSED)
{
	AUTO_BLOB struct blob image = read_bytes("names.o");
	AUTO(object) struct object *object = NULL;
	AUTO_FREE struct cfi_table *table = NULL;
	const u64 base = 0x7f1200000000;
	u64 call;

	section_in(&image, ".text")->sh_addr = base;
	if (machine_elf_number() == EM_X86_64) /* only there does GCC move cold code away */
		section_in(&image, ".text.unlikely")->sh_addr = base + 0x1000;
	section_in(&image, ".eh_frame")->sh_addr = base + 0x2000;
	assert_int_equal(object_open_memory(image.data, image.size, "jit", &object), 0);
	call = find_call(object, NULL);
	assert_in_range(call, base, base + 0x100);
	assert_names(object, call, INLINED_CHAIN);
	assert_true(object_function_bounds(object, call, &(u64){ 0 }, &(u64){ 0 }));
	table = table_of(object);
	assert_int_equal(cfi_table_find(table, call)->offset, HAS_LINK_REGISTER ? 32 : 16);
}

static void the_vdso_has_names_and_rules(void **state UNUSED)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	AUTO(object) struct object *vdso = NULL;
	AUTO_FREE struct cfi_table *table = NULL;
	u64 address;

	assert_int_equal(object_open_memory(header, size, "[vdso]", &vdso), 0);
	address = symbol_of(vdso, VDSO_CLOCK).address;
	table = table_of(vdso);
	assert_names(vdso, address, VDSO_CLOCK_SHOWN);
	assert_int_equal(cfi_table_find(table, address)->kind, CFI_OFFSET);
	assert_int_equal(cfi_table_find(table, address)->offset, ARCH_ENTRY_HEIGHT);
}

/* Whether Go's own table gives the frames that DWARF does. */
static bool go_agrees(struct object *stripped, struct lines *dwarf, u64 address, size_t *inlined)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	size_t count = lines_find(dwarf, address, frames);

	object_symbolize(stripped, address, &list);
	if (count != list.symbols.count)
		return false;
	*inlined += count - 1;
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &list.symbols.items[i];

		if (!frames[i].name || strcmp(symbol->name, frames[i].name) != 0 ||
		    symbol->line != frames[i].line ||
		    !ends_with(symbol->file, basename(frames[i].file)))
			return false;
	}
	return true;
}

static void stripped_go_has_the_names_and_lines_of_its_dwarf(void **state UNUSED)
{
	static const char *const names[] = { "main.compute", "main.churn", "runtime.mallocgc" };
	AUTO(object) struct object *whole = open_object("go-chain");
	AUTO(object) struct object *stripped = open_object("go-chain-stripped");
	struct lines *dwarf = lines_create(&(struct dwarf_sources){ .file = whole->file });
	size_t inlined = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct object_symbol function = symbol_of(whole, names[i]);

		for (u64 at = function.address; at < function.address + function.size; at++) {
			if (!go_agrees(stripped, dwarf, at, &inlined))
				fail_msg("%#llx is %s", at, names_at(stripped, at));
		}
	}
	assert_in_range(inlined, 100, SIZE_MAX);
	lines_destroy(dwarf);
}

static void names_are_demangled_without_noise(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_ZNK4shop4Cart5totalEv.isra.0.cold", "shop::Cart::total" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123456", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "inflate.part.0.constprop.12", "inflate" },
		{ "main.cold.run", "main.cold.run" },
		{ "main.main.func1.2", "main.main.func1.2" },
		{ "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f", "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f" },
		{ "_Znot_a_name", "_Znot_a_name" },
		{ ".cold", ".cold" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = demangle(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void a_name_that_expands_without_end_is_cut(void **state UNUSED)
{
	static const char digits[] = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	AUTO_FREE char *name = NULL;
	char mangled[512] = "_Z1fI1AIiiE";

	/* Each template argument is a pair of the one before. */
	for (const char *digit = digits; *digit; digit++)
		snprintf(strchr(mangled, 0), 16, "S0_IS%c_S%c_E", *digit, *digit);
	snprintf(strchr(mangled, 0), 16, "Evv");
	name = demangle(mangled);
	assert_true(starts_with(name, "f<A<int, int>, A<A<int, int>"));
	assert_int_equal(strlen(name), SYMBOL_NAME_LIMIT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_calls_have_their_names_and_lines),
		cmocka_unit_test(plt_entries_are_named_by_their_target),
		cmocka_unit_test(a_function_without_a_symbol_is_named_by_its_start),
		cmocka_unit_test(a_symbol_without_a_size_ends_with_its_function),
		cmocka_unit_test(gnu_debugdata_names_local_functions),
		cmocka_unit_test(exports_are_found_through_either_hash_table),
		cmocka_unit_test(the_usual_alias_and_version_are_chosen),
		cmocka_unit_test(offsets_and_addresses_convert_both_ways),
		cmocka_unit_test(a_debug_file_is_found_by_build_id_in_the_targets_root),
		cmocka_unit_test(a_linked_debug_file_must_have_the_right_checksum),
		cmocka_unit_test(split_dwarf_is_found_in_the_targets_root),
		cmocka_unit_test(dwarf_that_is_missing_or_unreadable_is_told_of_once),
		cmocka_unit_test(a_damaged_package_costs_only_inlined_calls),
		cmocka_unit_test(debuginfod_is_asked_only_when_it_is_configured),
		cmocka_unit_test(a_jits_relocatable_image_has_absolute_addresses),
		cmocka_unit_test(the_vdso_has_names_and_rules),
		cmocka_unit_test(stripped_go_has_the_names_and_lines_of_its_dwarf),
		cmocka_unit_test(names_are_demangled_without_noise),
		cmocka_unit_test(a_name_that_expands_without_end_is_cut),
	};

	unsetenv("DEBUGINFOD_URLS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
