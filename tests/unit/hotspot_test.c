/* The parts of the HotSpot runtime that need no JVM, and are the same on every architecture. */
#include "base/cleanup.h"
#include "runtime/common/jvm.h"
#include "runtime/hotspot/blob_flow.h"
#include "unit.h"

/* Otherwise each turn of a loop around such code would know the stack by another symbol. */
TEST(nothing_is_kept_of_a_moved_stack_once_sp_is_restored)
{
	struct frame_state before =
		machine_entry_state(ENTRY_FRAME, &(struct blob_traits){ .frame_words = 4 });
	struct frame_state after = before;

	frame_state_set(&after, REG_SP, value_of(VALUE_UNKNOWN));
	frame_state_set(&after, REG_FP, after.registers[REG_SP]);
	frame_state_store(&after, after.registers[REG_SP], before.registers[REG_SP]);
	frame_state_set(&after, REG_SP, before.registers[REG_SP]);
	assert_memory_equal(&after, &before, sizeof(before));
}

TEST(class_names_are_the_same_in_every_run)
{
	static const char *const names[][2] = {
		{ "java/util/HashMap$Node", "java.util.HashMap$Node" },
		{ "a/B$$Lambda$14", "a.B$$Lambda" },
		{ "a/B$$Lambda$14+0x0000000800c03000", "a.B$$Lambda" },
		{ "a/B$$Lambda+0x800000021", "a.B$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH+0x00007f0000001000",
		  "java.lang.invoke.LambdaForm$MH" },
		{ "a/B$1", "a.B$1" },
		{ "a/Face0x12", "a.Face0x12" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *name = xdup_string(names[i][0]);

		jvm_tidy_class_name(name);
		assert_string_equal(name, names[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_kept_of_a_moved_stack_once_sp_is_restored),
		cmocka_unit_test(class_names_are_the_same_in_every_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
