#include "profile/profile.h"

#include <errno.h>

#include "arch/elf_machine.h"
#include "profile/pool.h"
#include "profile/trie.h"

/* Strings are interned first, so equal frames and equal contexts have equal bytes. */
struct stored_context {
	u32 pid, tid;
	const char *process, *thread, *executable;
	struct label labels[PROFILE_LABEL_LIMIT]; /* only those in use are stored */
};

#define CONTEXT_HEAD offsetof(struct stored_context, labels)

struct profile {
	struct profile_info info;
	struct pool strings, frames, contexts, machine_code;
	struct trie stacks;
	struct hashmap markers; /* the ids of the frames with SYMBOL_TRUNCATED */
	VEC(u32) truncations;	/* each stack's outermost frame with SYMBOL_TRUNCATED, or 0 */
	VEC(struct profile_sample) samples;
	struct label_store sample_labels;
	VEC(struct profile_code) codes;
	VEC(struct profile_source) sources;
};

struct profile *profile_create(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->info.machine = machine_elf_number();
	trie_init(&profile->stacks);
	vec_push(&profile->truncations, 0);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	pool_deinit(&profile->strings);
	pool_deinit(&profile->frames);
	pool_deinit(&profile->contexts);
	pool_deinit(&profile->machine_code);
	trie_deinit(&profile->stacks);
	hashmap_deinit(&profile->markers);
	vec_free(&profile->truncations);
	vec_free(&profile->samples);
	label_store_deinit(&profile->sample_labels);
	vec_free(&profile->codes);
	vec_free(&profile->sources);
	free(profile);
}

struct profile_info *profile_info(struct profile *profile)
{
	return &profile->info;
}

const struct profile_info *profile_run(const struct profile *profile)
{
	return &profile->info;
}

size_t profile_memory(const struct profile *profile)
{
	return pool_memory(&profile->strings) + pool_memory(&profile->frames) +
	       pool_memory(&profile->contexts) + pool_memory(&profile->machine_code) +
	       trie_memory(&profile->stacks) + profile->truncations.count * sizeof(u32) +
	       profile->samples.count * sizeof(struct profile_sample) +
	       label_store_memory(&profile->sample_labels) +
	       profile->codes.count * sizeof(struct profile_code) +
	       profile->sources.count * sizeof(struct profile_source);
}

size_t profile_interned_size(const struct profile *profile)
{
	return profile->strings.bytes + profile->frames.bytes + profile->contexts.bytes +
	       profile_stack_count(profile) * (sizeof(struct trie_node) + sizeof(u32));
}

u32 profile_event_count(const struct profile *profile)
{
	return 1 + profile->info.later_event_count;
}

struct profile_event profile_event(const struct profile *profile, u32 event)
{
	const struct profile_info *info = &profile->info;
	struct profile_event first = { .frequency = info->frequency, .lost = info->lost };

	if (event)
		return info->later_events[event - 1];
	memcpy(first.name, info->event, sizeof(first.name));
	memcpy(first.unit, info->unit, sizeof(first.unit));
	return first;
}

void profile_set_event(struct profile *profile, u32 index, const struct profile_event *event)
{
	struct profile_info *info = &profile->info;

	if (index) {
		info->later_events[index - 1] = *event;
		info->later_event_count = MAX(info->later_event_count, index);
		return;
	}
	memcpy(info->event, event->name, sizeof(info->event));
	memcpy(info->unit, event->unit, sizeof(info->unit));
	info->frequency = event->frequency;
	info->lost = event->lost;
}

int profile_find_event(const struct profile *profile, const char *name)
{
	for (u32 index = 0; index < profile_event_count(profile); index++) {
		struct profile_event event = profile_event(profile, index);

		if (strcmp(event.name, name) == 0)
			return (int)index;
	}
	return -ENOENT;
}

static bool is_of_event(void *event, const struct profile_sample *sample)
{
	return sample->event == *(const u32 *)event;
}

void profile_keep_event(struct profile *profile, u32 event)
{
	struct profile_event kept = profile_event(profile, event);
	struct profile_info *info = &profile->info;

	if (!info->later_event_count)
		return;
	profile_keep_samples(profile, is_of_event, &event);
	vec_for_each(sample, &profile->samples)
		sample->event = 0;
	profile_set_event(profile, 0, &kept);
	info->later_event_count = 0;
}

static const char *intern(struct profile *profile, const char *text)
{
	text = text ? text : "";
	return pool_get(&profile->strings,
			pool_add(&profile->strings, text, strnlen(text, SYMBOL_NAME_LIMIT)));
}

u32 profile_add_frame(struct profile *profile, const struct symbol *symbol)
{
	struct symbol stored;
	u32 id;

	memset(&stored, 0, sizeof(stored)); /* the padding is hashed too */
	stored.name = intern(profile, symbol->name);
	stored.file = intern(profile, symbol->file);
	stored.module = intern(profile, symbol->module);
	stored.address = symbol->address;
	stored.line = symbol->line;
	stored.language = symbol->language;
	stored.tier = symbol->tier;
	stored.flags = symbol->flags;
	stored.first_file = intern(profile, symbol->first_file);
	stored.first_line = symbol->first_line;
	stored.first_column = symbol->first_column;
	id = pool_add(&profile->frames, &stored, sizeof(stored));
	if (symbol->flags & SYMBOL_TRUNCATED)
		hashmap_put(&profile->markers, id);
	return id;
}

u32 profile_add_stack(struct profile *profile, u32 caller, u32 frame)
{
	u32 stack = trie_add(&profile->stacks, caller, frame);

	/* The marker is the root, except in a script's profile, where a map's keys come first. */
	if (stack == profile->truncations.count) {
		bool truncates = hashmap_find(&profile->markers, frame);

		vec_push(&profile->truncations, profile->truncations.items[caller]
							?: truncates ? frame
								     : 0);
	}
	return stack;
}

u32 profile_add_context(struct profile *profile, const struct profile_context *context)
{
	size_t count = MIN(context->label_count, PROFILE_LABEL_LIMIT);
	struct stored_context stored;

	stored.pid = context->pid;
	stored.tid = context->tid;
	stored.process = intern(profile, context->process);
	stored.thread = intern(profile, context->thread);
	stored.executable = intern(profile, context->executable);
	for (size_t i = 0; i < count; i++) {
		stored.labels[i].key = intern(profile, context->labels[i].key);
		stored.labels[i].value = intern(profile, context->labels[i].value);
	}
	return pool_add(&profile->contexts, &stored, CONTEXT_HEAD + count * sizeof(struct label));
}

void profile_add_code(struct profile *profile, const struct profile_code *code)
{
	struct profile_code stored = *code;

	if (!code->bytes || !code->size)
		return;
	stored.size = MIN(code->size, PROFILE_CODE_LIMIT);
	stored.bytes = pool_get(&profile->machine_code,
				pool_add(&profile->machine_code, code->bytes, stored.size));
	vec_push(&profile->codes, stored);
}

void profile_add_source(struct profile *profile, const struct profile_source *source)
{
	struct profile_source stored = *source;

	stored.path = intern(profile, source->path);
	vec_push(&profile->sources, stored);
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	struct profile_sample stored = *sample;

	if (sample->labels)
		stored.labels = label_store_add(&profile->sample_labels, sample->labels);
	vec_push(&profile->samples, stored);
}

struct symbol profile_frame(const struct profile *profile, u32 frame)
{
	if (!frame)
		return (struct symbol){ "", "", "", .language = LANGUAGE_NONE };
	return *(const struct symbol *)pool_get(&profile->frames, frame);
}

struct profile_context profile_context(const struct profile *profile, u32 context)
{
	struct stored_context head;
	const char *stored;

	if (!context)
		return (struct profile_context){ .process = "", .thread = "", .executable = "" };
	stored = pool_get(&profile->contexts, context);
	memcpy(&head, stored, CONTEXT_HEAD);
	return (struct profile_context){
		.pid = head.pid,
		.tid = head.tid,
		.process = head.process,
		.thread = head.thread,
		.executable = head.executable,
		.labels = (const struct label *)(stored + CONTEXT_HEAD),
		.label_count = (pool_size(&profile->contexts, context) - CONTEXT_HEAD) /
			       sizeof(struct label),
	};
}

struct profile_context profile_sample_context(const struct profile *profile, u32 context,
					      const u8 *labels, struct context_buffer *buffer)
{
	struct profile_context who = profile_context(profile, context);
	struct label own[SAMPLE_LABEL_LIMIT];
	size_t count;

	if (!labels)
		return who;
	count = sample_labels_unpack(labels, &buffer->text, own);
	for (size_t i = 0; i < who.label_count; i++)
		buffer->labels[i] = who.labels[i];
	who.labels = buffer->labels;
	for (size_t i = 0; i < count; i++) {
		if (!profile_label(&who, own[i].key))
			buffer->labels[who.label_count++] = own[i];
	}
	return who;
}

const char *profile_label(const struct profile_context *context, const char *key)
{
	for (size_t i = 0; i < context->label_count; i++) {
		if (strcmp(context->labels[i].key, key) == 0)
			return context->labels[i].value;
	}
	return NULL;
}

u32 profile_stack_frame(const struct profile *profile, u32 stack)
{
	return trie_item(&profile->stacks, stack);
}

u32 profile_stack_caller(const struct profile *profile, u32 stack)
{
	return trie_parent(&profile->stacks, stack);
}

u32 profile_stack_truncation(const struct profile *profile, u32 stack)
{
	return profile->truncations.items[stack];
}

u32 profile_frame_count(const struct profile *profile)
{
	return pool_count(&profile->frames);
}

u32 profile_stack_count(const struct profile *profile)
{
	return trie_size(&profile->stacks) - 1;
}

u32 profile_context_count(const struct profile *profile)
{
	return pool_count(&profile->contexts);
}

const struct profile_sample *profile_samples(const struct profile *profile, size_t *count)
{
	*count = profile->samples.count;
	return profile->samples.items;
}

const struct profile_code *profile_codes(const struct profile *profile, size_t *count)
{
	*count = profile->codes.count;
	return profile->codes.items;
}

const struct profile_source *profile_sources(const struct profile *profile, size_t *count)
{
	*count = profile->sources.count;
	return profile->sources.items;
}

void profile_keep_samples(struct profile *profile,
			  bool (*keep)(void *arg, const struct profile_sample *sample), void *arg)
{
	struct label_store old_labels = profile->sample_labels;
	size_t kept = 0;

	profile->sample_labels = (struct label_store){ 0 };
	vec_for_each(sample, &profile->samples) {
		if (!keep || !keep(arg, sample))
			continue;
		if (sample->labels)
			sample->labels = label_store_add(&profile->sample_labels, sample->labels);
		profile->samples.items[kept++] = *sample;
	}
	profile->samples.count = kept;
	label_store_deinit(&old_labels);
}
