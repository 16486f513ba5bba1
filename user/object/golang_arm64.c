/* Rules for Go on arm64. */
#include "arch/rule.h"
#include "object/golang.h"

s32 golang_current_goroutine(const u8 *code UNUSED, size_t size UNUSED)
{
	return 0;
}

void golang_add_rules(const struct golang *golang, u32 index, struct cfi_builder *builder)
{
	struct go_function function;

	if (!golang_function(golang, index, &function))
		return;
	cfi_builder_add(builder, &builder->lower, function.range.start,
			cfi_rule_of_kind(CFI_UNSUPPORTED));
	cfi_builder_add(builder, &builder->lower, function.range.end, cfi_rule_of_kind(CFI_NONE));
}
