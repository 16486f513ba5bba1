// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Walks code that a process's tables lack, by what the loader has published about its file. */
#include "mappings.h"

#include <bpf/bpf_core_read.h>

#include "unwind/step.h"

/* Mappings and gaps, from the stack down. The libraries that were loaded first lie highest. */
#define SEARCH_LIMIT 256

ASSERT_SHORT_LOOP(KNOWN_CLAIM_LIMIT);

/* Sets `w->found` to the mapping or gap at `address`. */
STEP int find_known_code(struct walk *w, u64 address)
{
	struct kernel_mapping mapping = { 0 };
	const struct known_code *code;

	if (!w || !find_mapping(address, &mapping))
		return false;
	w->found = (struct found_mapping){ .start = mapping.start,
					   .end = mapping.end,
					   .is_gap = mapping.is_gap,
					   .has_file = mapping.key };
	code = bpf_map_lookup_elem(&known_code, &mapping.key);
	if (code)
		w->found.code = *code;
	return true;
}

/* Lets the walk use the runtime in `w->found`. NULL if it cannot, as when it has another. */
INLINE const struct known_runtime *adopt_runtime(struct walk *w)
{
	const struct known_runtime *runtime = env_table(w, w->found.code.runtime, sizeof(*runtime));
	u64 bias = w->found.start - w->found.code.address, owner;

	if (!runtime)
		return NULL;
	owner = runtime->owner;
	if (w->found_runtime)
		return w->found_runtime == owner && w->found_bias == bias ? runtime : NULL;
	if (!env_has_steps(1U << owner))
		return NULL;
	OPAQUE(owner);
	if (owner >= OWNER_COUNT || w->tables.runtime[owner])
		return NULL;
	w->tables.runtime[owner] = runtime->data;
	w->tables.owners |= 1U << owner;
	w->found_runtime = owner;
	w->found_bias = bias;
	return runtime;
}

INLINE bool apply_claims(struct walk *w, struct code_range *range, u64 address)
{
	const struct known_runtime *runtime = adopt_runtime(w);

	for (u64 i = 0; runtime && i < KNOWN_CLAIM_LIMIT; i++) {
		const struct code_range *claim = &runtime->claims[i];

		if (address - claim->start < claim->end - claim->start) {
			range->owner = runtime->owner;
			range->tag = claim->tag;
			break;
		}
	}
	return runtime;
}

STEP int env_find_code(struct walk *w, u64 pc)
{
	struct code_range range = { 0 };
	int index;

	if (!w)
		return -1;
	if (pc - w->found.start >= w->found.end - w->found.start && !find_known_code(w, pc))
		return -1;
	range.table = w->found.code.table;
	range.bias = w->found.start - w->found.code.address;
	if (!range.table || (w->found.code.runtime && !apply_claims(w, &range, pc - range.bias)))
		return -1;
	index = walk_add_code(w, &range, pc);
	/* Nothing would tell the cache when this mapping goes, so the entry serves only this step.
	 */
	walk_cache_at(w, index)->generation = 0;
	return index;
}

ENV_LOOP_BODY(look_below, w, index)
{
	return !w->found.start || !find_known_code(w, w->found.start - 1) || adopt_runtime(w);
}

STEP int seek_known_runtime(struct walk *w)
{
	const struct mm_struct *mm =
		BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);

	if (!w || (find_known_code(w, BPF_CORE_READ(mm, start_code)) && adopt_runtime(w)))
		return 0;
	w->found.start = BPF_CORE_READ(mm, start_stack);
	env_loop(w, SEARCH_LIMIT, look_below);
	return 0;
}
