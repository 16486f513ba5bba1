/* Tables of frame layouts, against libdw and against the CFI that compilers wrote. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>

#include "objects.h"

#include "arch/frame_state.h"
#include "arch/rule.h"
#include "object/internal.h"

#define UNSAVED 1
#define ELSEWHERE 2

/* libdw's view of where a register is saved, in bytes from the CFA; or one of those two. */
static s64 libdw_slot(Dwarf_Frame *frame, int reg)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, reg, room, &ops, &count), 0);
	if (!count)
		return UNSAVED;
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return ELSEWHERE;
	return (s64)ops[1].number < 0 ? (s64)ops[1].number : ELSEWHERE;
}

/* False for a row that is more than "register + offset" with the usual return address. */
static bool check_row(Dwarf_Frame *frame, const struct cfi_rule *rule, u64 address)
{
	s64 return_slot = libdw_slot(frame, dwarf_frame_info(frame, NULL, NULL, NULL));
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
	    return_slot == ELSEWHERE || rule->kind == CFI_ROOT)
		return false;
	if (rule->kind != CFI_OFFSET || rule->cfa_register != cfa->number ||
	    rule->offset != (s64)cfa->number2)
		fail_msg("the CFA at %#llx differs from libdw's", address);
	if (return_slot !=
	    (arch_returns_by_register(rule) ? UNSAVED : (s64)arch_return_slot(rule, 0)))
		fail_msg("the return address at %#llx differs", address);
	for (int i = 0; i < SAVED_COUNT; i++) {
		s64 slot = libdw_slot(frame, SAVED_REGISTER(i));

		if (slot != ELSEWHERE &&
		    slot != (rule->saved[i] == CFI_SAME ? UNSAVED : cfi_saved_offset(rule, i)))
			fail_msg("register %d at %#llx differs", SAVED_REGISTER(i), address);
	}
	return true;
}

/* glibc's lazy binding on arm64 claims this, which is wrong, and which our rules correct. */
static bool returns_from_above_cfa(Dwarf_Frame *frame)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), room, &ops, &count);
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && (s64)ops[1].number > 0;
}

/* Checks the first and last byte of each of libdw's rows, and that nearly all are plain. */
static void check_against_libdw(const struct object *object, const struct cfi_table *table,
				Dwarf_CFI *cfi, size_t least)
{
	size_t plain = 0, others = 0;

	vec_for_each(code, &object->file->code) {
		for (u64 address = code->start; address < code->end;) {
			AUTO_FREE Dwarf_Frame *frame = NULL;
			Dwarf_Addr end;

			if (dwarf_cfi_addrframe(cfi, address, &frame)) {
				address++;
				continue;
			}
			dwarf_frame_info(frame, NULL, &end, NULL);
			if (check_row(frame, cfi_table_find(table, address), address) &&
			    check_row(frame, cfi_table_find(table, end - 1), end - 1))
				plain++;
			else if (!returns_from_above_cfa(frame))
				others++;
			address = end;
		}
	}
	assert_in_range(plain, MAX(least, others * 100), SIZE_MAX);
}

static void eh_frame_of_real_libraries_reads_as_in_libdw(void **state UNUSED)
{
	static const char *const paths[] = {
		LIBRARY("libc.so.6"),
		LIBRARY("libstdc++.so.6"),
		LIBRARY("libzstd.so.1"),
		LOADER,
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(object) struct object *object = open_object(paths[i]);
		const Elf64_Shdr *section = elf_file_section(object->file, ".eh_frame");
		AUTO_BLOB struct blob bytes = elf_file_load_section(object->file, section);
		Dwarf_CFI *cfi = dwarf_getcfi_elf(object_elf(object));
		AUTO_FREE struct cfi_table *table = NULL;

		/* Without the code, no audit corrects glibc's assembly. */
		assert_int_equal(
			cfi_build_eh_frame(bytes.data, bytes.size, section->sh_addr, &table), 0);
		check_against_libdw(object, table, cfi, 1000);
		assert_in_range(table->size, 0,
				table->row_count * 6 * sizeof(struct cfi_rule) / 16);
		dwarf_cfi_end(cfi);
	}
}

static void the_audit_leaves_the_cfi_of_a_compiler_alone(void **state UNUSED)
{
	static const char *const paths[] = {
		LIBRARY("libstdc++.so.6"), LIBRARY("libzstd.so.1"), LIBRARY("libz.so.1"),
		LIBRARY("libexpat.so.1"),  LIBRARY("libelf.so.1"),  LIBRARY("liblzma.so.5"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(object) struct object *object = open_object(paths[i]);
		AUTO_FREE struct cfi_table *table = table_of(object);
		Dwarf_CFI *cfi = dwarf_getcfi_elf(object_elf(object));

		check_against_libdw(object, table, cfi, 500);
		dwarf_cfi_end(cfi);
	}
}

static void compressed_debug_frame_of_a_debug_file_is_used(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("names-linked.so");
	AUTO(object) struct object *debug = open_object("names-linked.so.debug");
	AUTO_FREE struct cfi_table *table = table_of(object);
	Dwarf *dwarf = dwarf_begin_elf(object_elf(debug), DWARF_C_READ, NULL);
	struct object_symbol symbol = symbol_of(object, "_ZN4shop7visibleEi");
	u64 start, end;

	check_against_libdw(object, table, dwarf_getcfi(dwarf), 6);
	dwarf_end(dwarf);
	assert_true(object_function_bounds(object, symbol.address + 1, &start, &end));
	assert_int_equal(start, symbol.address);
	assert_int_equal(end, symbol.address + symbol.size);
}

static void entry_points_are_roots(void **state UNUSED)
{
	static const char *const paths[] = { LOADER, MUSL, "/bin/sh" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(object) struct object *object = open_object(paths[i]);
		AUTO_FREE struct cfi_table *table = table_of(object);

		assert_int_equal(cfi_table_find(table, object->file->header.e_entry)->kind,
				 CFI_ROOT);
	}
}

struct tally {
	size_t right, missing, wrong;
};

static void compare_rules(const struct cfi_rule *real, const struct cfi_rule *derived,
			  struct tally *tally)
{
	bool same = derived->kind == real->kind && derived->offset == real->offset &&
		    derived->cfa_register == real->cfa_register;

	/* GCC for arm64 counts from sp also where the frame pointer points at its own slot. */
	if (!same && HAS_LINK_REGISTER && derived->kind == CFI_OFFSET &&
	    derived->cfa_register == REG_FP)
		same = real->saved[0] > CFI_SAME && cfi_saved_offset(real, 0) == -derived->offset;
	if (!arch_returns_by_register(real) && !arch_returns_by_register(derived))
		same &= arch_return_slot(real, 0) == arch_return_slot(derived, 0);

	/* A register that is saved but not yet changed can be found in either place. */
	for (int i = 0; i < SAVED_COUNT; i++)
		same &= cfi_saved_offset(derived, i) == cfi_saved_offset(real, i) ||
			derived->saved[i] == CFI_SAME || real->saved[i] == CFI_SAME;
	if (derived->kind == CFI_NONE || derived->kind == CFI_UNSUPPORTED)
		tally->missing++;
	else if (same)
		tally->right++;
	else
		tally->wrong++;
}

static void compare_with_own_cfi(const char *path, struct tally *tally)
{
	AUTO_BLOB struct blob bytes = read_bytes(path);
	const Elf64_Shdr *text = section_in(&bytes, ".text");
	AUTO(object) struct object *whole = open_bytes(&bytes), *bare = NULL;
	AUTO_FREE struct cfi_table *real = table_of(whole), *derived = NULL;

	section_in(&bytes, ".eh_frame")->sh_size = 4;
	bare = open_bytes(&bytes);
	derived = table_of(bare);
	for (u64 at = 0; at < text->sh_size;) {
		struct instruction in = instruction_decode(bytes.data + text->sh_offset + at,
							   text->sh_size - at, text->sh_addr + at);
		u64 start, end;

		if (in.operation != OP_PADDING &&
		    object_function_bounds(whole, in.address, &start, &end))
			compare_rules(cfi_table_find(real, in.address),
				      cfi_table_find(derived, in.address), tally);
		at += in.size;
	}
}

static void derived_rules_agree_with_the_cfi_of_stripped_libraries(void **state UNUSED)
{
	static const char *const paths[] = {
		LIBRARY("libz.so.1"),	LIBRARY("liblzma.so.5"), LIBRARY("libexpat.so.1"),
		LIBRARY("libelf.so.1"), LIBRARY("libdw.so.1"),	 LIBRARY("libbpf.so.1"),
	};
	struct tally tally = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		compare_with_own_cfi(paths[i], &tally);
	print_message("%zu instructions right, %zu without a rule, %zu wrong\n", tally.right,
		      tally.missing, tally.wrong);
	assert_int_equal(tally.wrong, 0);
	assert_in_range(tally.right, MAX(100000, tally.missing * 200), SIZE_MAX);
}

static void a_file_without_section_headers_has_the_same_rules(void **state UNUSED)
{
	AUTO_BLOB struct blob bytes = read_bytes("names.so");
	AUTO(object) struct object *whole = open_bytes(&bytes), *bare = NULL;
	AUTO_FREE struct cfi_table *expected = table_of(whole), *table = NULL;
	struct object_symbol symbol = symbol_of(whole, "_ZN4shop7visibleEi");
	u64 start, end;

	((Elf64_Ehdr *)bytes.data)->e_shnum = 0;
	bare = open_bytes(&bytes);
	table = table_of(bare);
	assert_true(object_function_bounds(bare, symbol.address, &start, &end));
	for (u64 address = start; address < end; address++)
		assert_memory_equal(cfi_table_find(table, address),
				    cfi_table_find(expected, address), sizeof(struct cfi_rule));
	assert_names(bare, start, "shop::visible");
}

static void code_that_spans_too_much_is_refused(void **state UNUSED)
{
	CLEANUP(cfi_builder_deinit) struct cfi_builder builder;
	struct cfi_table *table = NULL;

	cfi_builder_init(&builder, 0x1000);
	cfi_builder_add(&builder, &builder.lower, 1ULL << 40,
			(struct cfi_rule){ .kind = CFI_ROOT });
	assert_int_equal(cfi_builder_finish(&builder, &table), -EFBIG);
	assert_null(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(eh_frame_of_real_libraries_reads_as_in_libdw),
		cmocka_unit_test(the_audit_leaves_the_cfi_of_a_compiler_alone),
		cmocka_unit_test(compressed_debug_frame_of_a_debug_file_is_used),
		cmocka_unit_test(entry_points_are_roots),
		cmocka_unit_test(derived_rules_agree_with_the_cfi_of_stripped_libraries),
		cmocka_unit_test(a_file_without_section_headers_has_the_same_rules),
		cmocka_unit_test(code_that_spans_too_much_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
