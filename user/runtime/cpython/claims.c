#include "runtime/cpython/claims.h"

#include "runtime/cpython/machine.h"

/* A process may have thousands of traces, and makes more all the time. Each is read only once. */
static u16 earlier_tag(const struct cpython_claims *claims, const struct process *process,
		       const struct mapping *mapping)
{
	const range_list *old = &process->claims[OWNER_CPYTHON];
	size_t n = count_up_to(old->items, old->count, sizeof(*old->items), mapping->start);

	if (mapping->mapped_at > claims->newest_mapped_at || !n ||
	    old->items[n - 1].end < mapping->end)
		return 0;
	return old->items[n - 1].tag;
}

static u16 read_tag(const struct cpython_claims *claims, const struct process *process,
		    const struct mapping *mapping, struct cpython_jit *jit)
{
	u8 code[CPYTHON_STUB_LIMIT];

	/* A trace may be freed before its samples are walked. The step checks what it finds. */
	if (memory_read(&process->memory, mapping->start, code, sizeof(code)))
		return jit->stub_size ? CPYTHON_TRACES : 0;
	if (cpython_is_trampoline(code))
		return CPYTHON_TRAMPOLINES;
	if (jit->stub_size)
		return memcmp(code, &jit->first_bytes, sizeof(u64)) ? 0 : CPYTHON_TRACES;
	return claims->may_have_jit && cpython_read_jit_stub(code, jit) ? CPYTHON_TRACES : 0;
}

void cpython_find_generated_code(struct cpython_claims *claims, const struct process *process,
				 struct cpython_jit *jit, range_list *out)
{
	u64 newest = 0;

	vec_for_each(mapping, &process->mappings) {
		u16 tag;

		if (mapping->path[0] || mapping->object || mapping->may_be_copy)
			continue;
		tag = earlier_tag(claims, process, mapping)
			      ?: read_tag(claims, process, mapping, jit);
		if (tag)
			vec_push(out, { .start = mapping->start, .end = mapping->end, .tag = tag });
		newest = MAX(newest, mapping->mapped_at);
	}
	claims->newest_mapped_at = newest;
}
