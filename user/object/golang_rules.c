#include "object/golang_rules.h"

#include "arch/rule.h"

size_t golang_read_code(const struct golang *golang, const struct go_function *function,
			u8 code[SWITCHER_SIZE_LIMIT])
{
	u64 size = function->range.end - function->range.start;

	if (size > SWITCHER_SIZE_LIMIT ||
	    !elf_file_read_at(golang_file(golang), function->range.start, code, size))
		return 0;
	return size;
}

s32 golang_find_current_goroutine(const struct golang *golang, u32 near)
{
	struct go_function function;
	u8 code[SWITCHER_SIZE_LIMIT];

	/* All these functions come from one file of assembly. */
	for (u32 i = MAX(near, 64) - 64; i < near + 64 && golang_function(golang, i, &function);
	     i++) {
		if (!strcmp(function.name, "runtime.systemstack"))
			return golang_current_goroutine(code,
							golang_read_code(golang, &function, code));
	}
	return 0;
}

bool golang_is_root(const struct go_function *function)
{
	/* Go's tracebacks end at sigtramp. Ours go on, into the code that was interrupted. */
	if (function->flags & GO_TOP_FRAME)
		return strcmp(function->name, "runtime.sigtramp") != 0;
	/* A program begins with these. Those of a library are called by the dynamic linker. */
	return starts_with(function->name, "_rt0_") && !strstr(function->name, "_lib");
}

bool golang_is_injected(const struct go_function *function)
{
	return !strcmp(function->name, "runtime.asyncPreempt") ||
	       !strcmp(function->name, "runtime.sigpanic");
}

bool golang_leaves_for_good(const struct go_function *function)
{
	return !strcmp(function->name, "runtime.mcall") ||
	       !strcmp(function->name, "runtime.clone") || !strcmp(function->name, "gogo");
}

void golang_add_whole(struct cfi_builder *builder, u64 start, u64 end, enum cfi_kind kind)
{
	cfi_builder_add(builder, &builder->lower, MAX(start, builder->base),
			cfi_rule_of_kind(kind));
	cfi_builder_add(builder, &builder->lower, end, cfi_rule_of_kind(CFI_NONE));
}
