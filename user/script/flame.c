#include "script/flame.h"

bool flame_takes(const struct map *map)
{
	bool has_stack = false;

	for (u32 i = 0; i < map->key_count; i++)
		has_stack |= type_is_stack(&map->keys[i]);
	return has_stack && map->value.kind == TYPE_INT;
}

struct builder {
	struct profile *profile;
	struct profile_copier *copier;
	struct renderer *renderer;
	u32 stack;
};

static u64 key_word(const struct row *row, u32 index)
{
	return *(const u64 *)(row->key + map_key_offset(row->table->map, index));
}

static void push_label(struct builder *b, const char *name)
{
	struct symbol label = { .name = name, .language = LANGUAGE_NONE };

	b->stack = profile_add_stack(b->profile, b->stack, profile_add_frame(b->profile, &label));
}

static void push_stacks(struct builder *b, const struct row *row, enum type_kind kind)
{
	const struct map *map = row->table->map;

	for (u32 i = 0; i < map->key_count; i++) {
		AUTO_VEC frame_list frames = { 0 };

		if (map->keys[i].kind == kind)
			render_frames(b->renderer, &map->keys[i], key_word(row, i), &frames);
		while (frames.count)
			b->stack = profile_add_stack(
				b->profile, b->stack,
				profile_copy_frame(b->copier, frames.items[--frames.count]));
	}
}

static const char *row_process(struct renderer *renderer, const struct row *row)
{
	const struct map *map = row->table->map;

	for (u32 i = 0; i < map->key_count; i++) {
		if (map->keys[i].kind == TYPE_USTACK)
			return render_process(renderer, key_word(row, i));
	}
	return NULL;
}

static void add_row(struct builder *b, const struct row *row, bool named)
{
	const struct map *map = row->table->map;
	struct profile_context context = { .process = row_process(b->renderer, row), .thread = "" };
	struct profile_sample sample = { .weight = row_number(row) };

	b->stack = 0;
	if (named)
		push_label(b, map->name);
	for (u32 i = 0; i < map->key_count; i++) {
		/* @[comm, ustack] would name the process twice. */
		if (!type_is_stack(&map->keys[i]) &&
		    !(context.process && !strcmp(row->key_texts[i], context.process)))
			push_label(b, row->key_texts[i]);
	}
	push_stacks(b, row, TYPE_USTACK);
	push_stacks(b, row, TYPE_KSTACK);
	if (!b->stack)
		push_label(b, "[no frames]");
	sample.stack = b->stack;
	if (context.process)
		sample.context = profile_add_context(b->profile, &context);
	profile_add_sample(b->profile, &sample);
}

void flame_add(struct profile *profile, const struct table *table, struct renderer *renderer,
	       bool named)
{
	AUTO(profile_copier)
	struct profile_copier *copier =
		profile_copier_create(profile, engine_profile(renderer->engine));
	struct builder b = { .profile = profile, .copier = copier, .renderer = renderer };

	vec_for_each(row, &table->rows) {
		if ((s64)row_number(row) > 0)
			add_row(&b, row, named);
	}
}
