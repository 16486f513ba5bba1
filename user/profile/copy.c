/* Copies frames, stacks and contexts from one profile into another. */
#include "profile/profile.h"

typedef VEC(u32) id_list;

struct profile_copier {
	struct profile *to;
	const struct profile *from;
	id_list frames, stacks, contexts; /* ids of `to` by those of `from`; 0 until copied */
	id_list pending;
};

struct profile_copier *profile_copier_create(struct profile *to, const struct profile *from)
{
	return xdup(&(struct profile_copier){ .to = to, .from = from },
		    sizeof(struct profile_copier));
}

void profile_copier_destroy(struct profile_copier *copier)
{
	if (!copier)
		return;
	vec_free(&copier->frames);
	vec_free(&copier->stacks);
	vec_free(&copier->contexts);
	vec_free(&copier->pending);
	free(copier);
}

size_t profile_copier_memory(const struct profile_copier *copier)
{
	return (copier->frames.count + copier->stacks.count + copier->contexts.count) * sizeof(u32);
}

bool profile_stack_is_copied(const struct profile_copier *copier, u32 stack)
{
	return !stack || (stack < copier->stacks.count && copier->stacks.items[stack]);
}

static u32 *copy_of(id_list *map, u32 id)
{
	if (id >= map->count)
		vec_extend(map, id + 1 - map->count);
	return &map->items[id];
}

u32 profile_copy_frame(struct profile_copier *copier, u32 frame)
{
	u32 *copy = copy_of(&copier->frames, frame);

	if (frame && !*copy) {
		struct symbol symbol = profile_frame(copier->from, frame);

		*copy = profile_add_frame(copier->to, &symbol);
	}
	return *copy;
}

u32 profile_copy_stack(struct profile_copier *copier, u32 stack)
{
	u32 copy;

	for (; !(copy = *copy_of(&copier->stacks, stack)) && stack;
	     stack = profile_stack_caller(copier->from, stack))
		vec_push(&copier->pending, stack);
	while (copier->pending.count) {
		u32 callee = copier->pending.items[--copier->pending.count];
		u32 frame = profile_copy_frame(copier, profile_stack_frame(copier->from, callee));

		copy = profile_add_stack(copier->to, copy, frame);
		copier->stacks.items[callee] = copy;
	}
	return copy;
}

static u32 copy_context(struct profile_copier *copier, u32 context)
{
	u32 *copy = copy_of(&copier->contexts, context);

	if (context && !*copy) {
		struct profile_context who = profile_context(copier->from, context);

		*copy = profile_add_context(copier->to, &who);
	}
	return *copy;
}

struct profile_sample profile_copy_sample(struct profile_copier *copier,
					  const struct profile_sample *sample)
{
	struct profile_sample copy = *sample;

	copy.stack = profile_copy_stack(copier, sample->stack);
	copy.context = copy_context(copier, sample->context);
	return copy;
}
