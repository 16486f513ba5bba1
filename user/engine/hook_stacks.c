#include "engine/hook_stacks.h"

#include "hooks/search.h"
#include "hotspot_hooks.h"

/* A program can make classes without end. Past this many bytes of names, new ones share one. */
#define NAMES_LIMIT (4 << 20)
#define OTHER_CLASSES (-1U)
#define OTHER_CLASSES_NAME "[other classes]"
#define GONE_THROWER_NAME "[compiled callee]"

void hook_stacks_deinit(struct hook_stacks *stacks)
{
	pool_deinit(&stacks->copied);
	hashmap_deinit_and_free(&stacks->readable);
}

u32 hook_stacks_note_class(struct hook_stacks *stacks, const char *name, size_t size)
{
	if (pool_memory(&stacks->copied) < NAMES_LIMIT)
		return pool_add(&stacks->copied, name, size);
	return pool_find(&stacks->copied, name, size) ?: OTHER_CLASSES;
}

static const char *class_name(struct hook_stacks *stacks, const struct sample_event *event)
{
	const struct hook_source *source = hook_source_of(event->source);
	struct hashmap_entry *entry;

	if (event->class == OTHER_CLASSES)
		return OTHER_CLASSES_NAME;
	if (!source->class_name)
		return pool_get(&stacks->copied, event->class);
	entry = hashmap_put(&stacks->readable, (u64)event->source << 32 | event->class);
	if (!entry->pointer)
		entry->pointer = source->class_name(pool_get(&stacks->copied, event->class));
	return entry->pointer;
}

/* A stack that has only such frames, as in a runtime's own thread or a cut one, keeps them. */
static u32 without_hidden(const struct hook_source *source, const struct profile *profile,
			  u32 stack, const char *class)
{
	struct symbol probed = profile_frame(profile, profile_stack_frame(profile, stack));

	if (source->thrower && class)
		stack = source->thrower(profile, stack, class);
	for (u32 at = stack; at; at = profile_stack_caller(profile, at)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, at));

		if (frame.flags & SYMBOL_TRUNCATED)
			break;
		if (!source->hides(&frame, &probed))
			return at;
	}
	return stack;
}

/* Takes a FRAME_CLASS off the stack. Returns its frame in the profile, or 0 if it has no name. */
static u32 take_class_frame(const struct profile *profile, const struct sample_event *event,
			    u32 *stack)
{
	u32 frame;

	if (!event->depth || !(event->leaf.flags & FRAME_CLASS))
		return 0;
	frame = profile_stack_frame(profile, *stack);
	*stack = profile_stack_caller(profile, *stack);
	return *profile_frame(profile, frame).name ? frame : 0;
}

static u32 push_marker(struct profile *profile, u32 stack, const char *name)
{
	struct symbol marker = { .name = name, .language = LANGUAGE_NONE };

	return profile_add_stack(profile, stack, profile_add_frame(profile, &marker));
}

bool hook_stacks_finish(struct hook_stacks *stacks, struct profile *profile,
			const struct sample_event *event, u32 *stack)
{
	const struct hook_source *source = hook_source_of(event->source);
	const char *class = event->class ? class_name(stacks, event) : NULL;
	u32 class_frame = take_class_frame(profile, event, stack);
	bool is_throw = !event->size;

	if (source->counts && !source->counts(profile, *stack))
		return false;
	if (source->hides && *stack)
		*stack = without_hidden(source, profile, *stack, is_throw ? class : NULL);
	if (event->source == HOOKS_HOTSPOT && is_throw && event->block == HOTSPOT_THROWER_IS_GONE)
		*stack = push_marker(profile, *stack, GONE_THROWER_NAME);
	if (class_frame)
		*stack = profile_add_stack(profile, *stack, class_frame);
	if (class)
		*stack = push_marker(profile, *stack, class);
	return true;
}
