/* The rules of x86-64 frames whose shape is known. */
#include <dwarf.h>

#include "rules.h"

#define BX 1 /* its place in `cfi_rule.saved` */

static void known_expressions_become_rules(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	RULE("at_interpreter", CFI_DEREF, .cfa_register = REG_15, .offset = -8, .addend = 88,
	     .saved[BX] = -7, .dex_register = REG_12 + 1);
	RULE("at_realigned", CFI_REALIGNED, .cfa_register = REG_FP, .offset = -8, .saved[BX] = -2);
	RULE("at_indexed", CFI_INDEXED, .cfa_register = REG_SP, .other_register = REG_9,
	     .offset = 8, .addend = 8);
	RULE("at_roundabout", CFI_OFFSET, .cfa_register = REG_BX, .offset = 32, .saved[FP] = -3);
	RULE("at_computed", CFI_UNSUPPORTED);
	RULE("at_padding", CFI_NONE);
}

static void code_without_cfi_gets_rules_from_its_instructions(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	RULE("at_bare_body", CFI_OFFSET, .cfa_register = REG_SP, .offset = 48, .saved[BX] = -2);
	RULE("at_bare_return", CFI_OFFSET, .cfa_register = REG_SP, .offset = 8);
	RULE("at_bare_alloca", CFI_OFFSET, .cfa_register = REG_FP, .offset = 16, .saved[FP] = -2);
	RULE("at_bare_realigned", CFI_REALIGNED, .cfa_register = REG_FP, .offset = -8,
	     .saved[BX] = -2);
	RULE("at_bare_case", CFI_OFFSET, .cfa_register = REG_SP, .offset = 24,
	     .saved = { 0, -3, -2 });
	RULE("at_bare_vfork", CFI_OFFSET, .cfa_register = REG_SP, .ra_register = REG_DX + 1);
	RULE("at_bare_parent", CFI_OFFSET, .cfa_register = REG_SP, .offset = 8);
	RULE("at_after_exit", CFI_OFFSET, .cfa_register = REG_SP, .offset = 32);
	RULE("at_bare_callback", CFI_OFFSET, .cfa_register = REG_SP, .offset = 8,
	     .flags = CFI_MAY_BE_ENTRY);
	RULE("at_bare_child", CFI_ROOT);
	RULE("at_before_restorer", CFI_SIGNAL);
}

static void code_that_cannot_be_followed_is_never_guessed_at(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	RULE("at_bare_uneven", CFI_UNSUPPORTED);
	RULE("at_bare_uneven_framed", CFI_NONE);
}

static void glibc_has_its_special_frames(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object(LIBRARY("libc.so.6"));
	AUTO_FREE struct cfi_table *table = table_of(object);
	struct object_symbol vfork = symbol_of(object, "vfork"), clone = symbol_of(object, "clone");
	u64 plt = elf_file_section(object->file, ".plt")->sh_addr;
	u64 context = symbol_of(object, "__start_context").address;

	assert_true(has_rule(table, vfork.address, vfork.size, CFI_OFFSET, REG_DI + 1));
	assert_true(has_rule(table, clone.address, clone.size, CFI_ROOT, 0));
	assert_true(
		has_rule(table, symbol_of(object, "__restore_rt").address - 1, 1, CFI_SIGNAL, 0));
	assert_true(has_rule(table, context - 1, 1, CFI_ROOT, 0));
	assert_names(object, context - 1, "__start_context");
	assert_int_equal(cfi_table_find(table, plt + 16)->kind, CFI_PLT);
	assert_int_equal(cfi_table_find(table, plt + 16)->offset, 11);
}

static void a_bare_eh_frame_needs_no_terminator(void **state UNUSED)
{
	/* clang-format off */
	static const u8 bytes[] = {
		20, 0, 0, 0,  0, 0, 0, 0,  3, 'z', 'L', 'R', 0,  1, 0x78, 16,  2, 0xff, 0x1b,
		DW_CFA_def_cfa, 7, 8,  DW_CFA_offset | 16, 1,
		16, 0, 0, 0,  28, 0, 0, 0,  0xe0, 0xfe, 0xff, 0xff,  0x40, 0, 0, 0,  0,
		DW_CFA_advance_loc | 4,  DW_CFA_def_cfa_offset, 24,
	};
	/* clang-format on */
	const u64 code = 0x7f0000000ff0;
	AUTO_FREE struct cfi_table *table = NULL;

	assert_int_equal(cfi_build_eh_frame(bytes, sizeof(bytes), code + 0x100, &table), 0);
	assert_int_equal(cfi_table_find(table, code - 1)->kind, CFI_NONE);
	assert_int_equal(cfi_table_find(table, code + 3)->offset, 8);
	assert_int_equal(cfi_table_find(table, code + 0x3f)->offset, 24);
	assert_int_equal(cfi_table_find(table, code + 0x40)->kind, CFI_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_expressions_become_rules),
		cmocka_unit_test(code_without_cfi_gets_rules_from_its_instructions),
		cmocka_unit_test(code_that_cannot_be_followed_is_never_guessed_at),
		cmocka_unit_test(glibc_has_its_special_frames),
		cmocka_unit_test(a_bare_eh_frame_needs_no_terminator),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
