/* The rules of arm64 frames whose shape is known. */
#include <dwarf.h>

#include "rules.h"

#include "arch/rule.h"

#define X19 1 /* places in `cfi_rule.saved` */
#define X20 2
#define IN_LINK_REGISTER .ra_register = REG_LR + 1
#define BY_SP .cfa_register = REG_SP

static void known_rows_become_rules(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	RULE("at_signed", CFI_OFFSET, BY_SP, .offset = 32, .return_at = -24, .saved[FP] = -4);
	RULE("at_signed_return", CFI_OFFSET, BY_SP, IN_LINK_REGISTER);
	RULE("at_interpreter", CFI_DEREF, .cfa_register = REG_X(25), .offset = -8, .addend = 160,
	     .return_at = -8, .saved[X19] = -12, .dex_register = REG_X(22) + 1);
	RULE("at_scalable", CFI_UNSUPPORTED);
	RULE("at_resolver", CFI_OFFSET, BY_SP, .offset = 16, .return_at = -8);
	RULE("at_resolver_jump", CFI_OFFSET, BY_SP, IN_LINK_REGISTER);
}

static void registers_far_below_the_cfa_are_found(void **state UNUSED)
{
	static const char *const labels[] = { "at_large", "at_bare_large" };
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const struct cfi_rule *rule =
			cfi_table_find(table, symbol_of(object, labels[i]).address);

		assert_int_equal(rule->offset, 0x11230);
		assert_int_equal(rule->return_at, -0x11230 + 8);
		assert_int_equal(cfi_saved_offset(rule, FP), -0x11230);
		assert_int_equal(cfi_saved_offset(rule, X20), -0x11230 + 24);
	}
}

static void code_without_cfi_gets_rules_from_its_instructions(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	RULE("at_bare_leaf", CFI_OFFSET, BY_SP, .offset = 64, IN_LINK_REGISTER);
	RULE("at_bare_alloca", CFI_OFFSET, .cfa_register = REG_FP, .offset = 48, .return_at = -40,
	     .saved[FP] = -6);
	RULE("at_bare_epilogue", CFI_OFFSET, BY_SP, IN_LINK_REGISTER);
	RULE("at_bare_case", CFI_OFFSET, BY_SP, .offset = 16, .return_at = -8, .saved[X19] = -2);
	RULE("at_after_exit", CFI_OFFSET, BY_SP, .offset = 32, .return_at = -32);
	RULE("at_bare_child", CFI_ROOT);
	RULE("at_bare_parent", CFI_OFFSET, BY_SP, IN_LINK_REGISTER);
	RULE("at_veneer", CFI_OFFSET, BY_SP, IN_LINK_REGISTER);
	RULE("at_moved", CFI_OFFSET, BY_SP, .offset = 32, .return_at = -24, .saved[FP] = -4);
	RULE("at_restorer", CFI_SIGNAL, .offset = 128);
	assert_int_equal(cfi_table_find(table, symbol_of(object, "at_restorer").address - 1)->kind,
			 CFI_SIGNAL);
	RULE("at_before_restorer", CFI_OFFSET, BY_SP, IN_LINK_REGISTER);
}

static void code_that_cannot_be_followed_is_never_guessed_at(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);

	RULE("at_bare_uneven", CFI_UNSUPPORTED);
	RULE("at_bare_overwritten", CFI_UNSUPPORTED);
}

static void mapping_symbols_are_no_names(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");

	assert_names(object, symbol_of(object, "with_data").address + 12, "with_data");
}

static void every_instruction_of_a_long_plt_entry_has_its_name_and_rule(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object("rules.so");
	AUTO_FREE struct cfi_table *table = table_of(object);
	const Elf64_Shdr *plt = elf_file_section(object->file, ".plt");

	assert_int_equal(plt->sh_size, 32 + 2 * 24);
	for (u64 at = 0; at < 2 * 24; at += 4) {
		AUTO_FREE char *name = names_at(object, plt->sh_addr + 32 + at);
		AUTO_FREE char *first = names_at(object, plt->sh_addr + 32 + at / 24 * 24);

		assert_true(!strcmp(name, "first_import@plt") ||
			    !strcmp(name, "second_import@plt"));
		assert_string_equal(name, first);
		/* The last of its six instructions is a nop that never runs. */
		if (at % 24 < 20)
			assert_true(
				cfi_rule_is_entry(cfi_table_find(table, plt->sh_addr + 32 + at)));
	}
	assert_int_equal(cfi_table_find(table, plt->sh_addr + 12)->offset, 16);
}

static void glibc_has_its_special_frames(void **state UNUSED)
{
	AUTO(object) struct object *object = open_object(LIBRARY("libc.so.6"));
	AUTO_FREE struct cfi_table *table = table_of(object);
	struct object_symbol clone = symbol_of(object, "clone"),
			     set = symbol_of(object, "setcontext");
	struct object_symbol swap = symbol_of(object, "swapcontext");

	/* The child's code follows that of clone. */
	assert_true(has_rule(table, clone.address, clone.size + 32, CFI_ROOT, 0));
	assert_true(has_rule(table, set.address, set.size, CFI_LEAP, 0));
	assert_true(has_rule(table, swap.address, swap.size, CFI_SWAP, REG_X(1) + 1));
}

static void a_cie_may_name_a_key_and_a_tagged_stack(void **state UNUSED)
{
	/* clang-format off */
	static const u8 bytes[] = {
		20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'B', 'G', 'R', 0,  4, 0x78, 30,  1, 0x1b,
		DW_CFA_def_cfa, 31, 0,  0, 0,
		20, 0, 0, 0,  28, 0, 0, 0,  0xe0, 0xfe, 0xff, 0xff,  0x40, 0, 0, 0,  0,
		DW_CFA_advance_loc | 1,  DW_CFA_GNU_window_save,  DW_CFA_def_cfa_offset, 32,
		DW_CFA_offset | 30, 3,  0,
	};
	/* clang-format on */
	const u64 code = 0xffff00000ff0;
	AUTO_FREE struct cfi_table *table = NULL;

	assert_int_equal(cfi_build_eh_frame(bytes, sizeof(bytes), code + 0x100, &table), 0);
	assert_true(cfi_rule_is_entry(cfi_table_find(table, code)));
	assert_int_equal(cfi_table_find(table, code + 0x3c)->return_at, -24);
	assert_int_equal(cfi_table_find(table, code + 0x40)->kind, CFI_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_rows_become_rules),
		cmocka_unit_test(registers_far_below_the_cfa_are_found),
		cmocka_unit_test(code_without_cfi_gets_rules_from_its_instructions),
		cmocka_unit_test(code_that_cannot_be_followed_is_never_guessed_at),
		cmocka_unit_test(mapping_symbols_are_no_names),
		cmocka_unit_test(every_instruction_of_a_long_plt_entry_has_its_name_and_rule),
		cmocka_unit_test(glibc_has_its_special_frames),
		cmocka_unit_test(a_cie_may_name_a_key_and_a_tagged_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
