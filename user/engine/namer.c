#include "engine/namer.h"

#include <xxhash.h>

#include "base/clock.h"

/* Threads are renamed, and a container's labels may be written after its first samples. */
#define CONTEXT_LIFETIME SECOND
#define HITS_TO_KEEP_CODE 2
/* With more new mappings than this, a native frame is taken to lie in one of them. */
#define UNCONFIRMED_SEARCH_LIMIT 256
/* A place in a hash table that is half full, and what malloc adds to a block. */
#define CACHE_ENTRY_BYTES (2 * sizeof(struct hashmap_entry) + 16)

/* The names of one physical frame, outermost first. */
struct named_frame {
	u64 code_key; /* 0 if it has no machine code, or that is kept */
	u32 count;
	u8 language;
	u32 ids[];
};

void namer_init(struct namer *namer, bool keep_code)
{
	*namer = (struct namer){ .keep_code = keep_code, .sources.profile = &namer->profile };
	namer->profile = profile_create();
}

void namer_deinit(struct namer *namer)
{
	if (namer->profile)
		profile_destroy(namer->profile);
	hashmap_deinit(&namer->code_hits);
	sources_deinit(&namer->sources);
}

struct profile *namer_renew(struct namer *namer)
{
	struct profile *old = namer->profile;

	namer->profile = profile_create();
	*profile_info(namer->profile) = *profile_info(old);
	hashmap_deinit(&namer->code_hits);
	return old;
}

struct named_stack namer_root(struct namer *namer, enum stop_reason stop)
{
	struct named_stack root = { .lasting = true };
	char name[64];
	struct symbol marker = { .name = name,
				 .language = LANGUAGE_NONE,
				 .flags = SYMBOL_TRUNCATED };

	if (stop == STOP_ROOT)
		return root;
	snprintf(name, sizeof(name), "[truncated: %s]", stop_reason_text(stop));
	root.id = profile_add_stack(namer->profile, 0, profile_add_frame(namer->profile, &marker));
	return root;
}

static struct named_frame *intern(struct namer *namer, struct tracked *tracked,
				  const struct symbol_list *list)
{
	size_t count = list->symbols.count;
	struct named_frame *named = xcalloc(1, sizeof(*named) + count * sizeof(u32));

	for (size_t i = count; i--;) {
		const struct symbol *symbol = &list->symbols.items[i];
		u32 known = profile_frame_count(namer->profile);
		u32 id = profile_add_frame(namer->profile, symbol);

		named->ids[named->count++] = id;
		if (namer->keep_code && id > known)
			sources_add(&namer->sources, tracked, symbol);
		if (language_is_managed(symbol->language))
			named->language = symbol->language;
	}
	if (namer->keep_code && count && list->code_size) {
		const char *name = list->symbols.items[count - 1].name;

		named->code_key = XXH3_64bits_withSeed(name, strlen(name),
						       list->code_start ^ list->code_size << 44);
	}
	return named;
}

static void add_code(void *arg, struct lookup *part)
{
	struct namer *namer = arg;

	namer->code_lookups--;
	vec_for_each(answer, &part->answers) {
		const struct symbol_list *names = &answer->names;
		struct profile_code code = { 0, names->code_start, names->code_size, answer->code };

		if (!answer->code || !names->symbols.count)
			continue;
		code.frame = profile_add_frame(namer->profile,
					       &names->symbols.items[names->symbols.count - 1]);
		profile_add_code(namer->profile, &code);
	}
}

/* The frame is named anew, which checks that its code is still there. */
static void ask_for_code(struct namer *namer, const struct name_source *source,
			 const struct frame *frame)
{
	struct lookup *lookup =
		lookup_create(&(struct lookup_request){ .time = source->time,
							.want_code = true,
							.hurry = true,
							.done = add_code,
							.arg = namer,
							.parts = &namer->code_lookups });

	lookup_add_frame(lookup, frame, 0);
	lookup_post(namer->tracker, source->tracked, lookup);
}

static void count_hit(struct namer *namer, const struct name_source *source,
		      const struct frame *frame, struct named_frame *named)
{
	u64 hits = ++hashmap_put(&namer->code_hits, named->code_key)->value;

	if (hits == HITS_TO_KEEP_CODE)
		ask_for_code(namer, source, frame);
	if (hits >= HITS_TO_KEEP_CODE)
		named->code_key = 0;
}

u64 namer_key(const struct frame *frame)
{
	return XXH3_64bits(frame, sizeof(*frame));
}

bool namer_may_recall(const struct tracked *tracked, u64 time, const struct frame *frame)
{
	/* A sample that waited may be older than the mapping that the cache knows. */
	if (time < tracked->remapped_at)
		return false;
	if (frame->owner != OWNER_NATIVE)
		return true;
	if (tracked->unconfirmed.count > UNCONFIRMED_SEARCH_LIMIT)
		return false;
	vec_for_each(mapping, &tracked->unconfirmed) {
		if (frame->address >= mapping->start && frame->address <= mapping->end)
			return false;
	}
	return true;
}

static struct named_frame *recall(const struct name_source *source, const struct frame *frame,
				  u64 key)
{
	if (!namer_may_recall(source->tracked, source->time, frame))
		return NULL;
	return hashmap_get(&source->tracked->frames, key);
}

bool namer_knows(const struct name_source *source, const struct frame *frame, u64 key)
{
	return hashmap_find(&source->answers, key) || recall(source, frame, key);
}

bool namer_learn(struct namer *namer, struct tracked *tracked, u64 time,
		 const struct answer *answer)
{
	struct hashmap_entry *entry;
	size_t bytes = CACHE_ENTRY_BYTES + sizeof(struct named_frame) +
		       answer->names.symbols.count * sizeof(u32);

	if (answer->naming != NAMING_LASTING || !namer_may_recall(tracked, time, &answer->frame))
		return false;
	entry = hashmap_put(&tracked->frames, answer->key);
	if (entry->pointer)
		return true;
	entry->pointer = intern(namer, tracked, &answer->names);
	tracked->names_bytes += bytes;
	tracked->services->names_bytes += bytes;
	return true;
}

void namer_prefetch(const struct name_source *source, const struct frame *frames, size_t count)
{
	const struct hashmap *known = &source->tracked->frames;

	for (size_t i = 0; i < count; i++)
		hashmap_prefetch(known, namer_key(&frames[i]));
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(hashmap_get(known, namer_key(&frames[i])));
}

static void push_named(struct namer *namer, const struct name_source *source,
		       const struct frame *frame, struct named_frame *named,
		       struct named_stack *stack)
{
	if (named->code_key && frame->flags & FRAME_EXACT && !source->give_up)
		count_hit(namer, source, frame, named);
	for (u32 i = 0; i < named->count; i++)
		stack->id = profile_add_stack(namer->profile, stack->id, named->ids[i]);
	stack->language = named->language ?: stack->language;
}

/* With an answer that holds for this sample alone, or else as [stale]. */
static void push_passing(struct namer *namer, const struct name_source *source,
			 const struct frame *frame, const struct answer *own,
			 struct named_stack *stack)
{
	CLEANUP(symbol_list_deinit) struct symbol_list stale = { 0 };
	AUTO_FREE struct named_frame *named = NULL;

	if (!own)
		symbol_list_add_stale(&stale);
	else if (own->names.left_wrongly)
		*stack = namer_root(namer, STOP_NO_RULE);
	named = intern(namer, source->tracked, own ? &own->names : &stale);
	stack->lasting = false;
	push_named(namer, source, frame, named, stack);
}

bool namer_push(struct namer *namer, const struct name_source *source, const struct frame *frame,
		struct named_stack *stack)
{
	u64 key = namer_key(frame);
	const struct answer *own = hashmap_get(&source->answers, key);
	struct named_frame *named = own ? NULL : recall(source, frame, key);

	if (named)
		push_named(namer, source, frame, named, stack);
	else if (own || source->give_up)
		push_passing(namer, source, frame, own, stack);
	return named || own || source->give_up;
}

u64 namer_context_key(const struct sample_event *sample)
{
	/* An interpreter has no name for a thread until that runs its code, as `gil` shows. */
	u64 parts[] = { sample->tid, sample->cgroup, sample->gil != GIL_UNKNOWN };
	u64 seed = XXH3_64bits(parts, sizeof(parts));

	return XXH3_64bits_withSeed(sample->comm, strnlen(sample->comm, COMM_SIZE), seed);
}

u32 namer_recall_context(struct tracked *tracked, const struct sample_event *sample)
{
	const struct hashmap_entry *entry;

	if (sample->time > tracked->contexts_at + CONTEXT_LIFETIME && !tracked->ended_at) {
		tracked->contexts_at = sample->time;
		tracked_forget_contexts(tracked);
	}
	entry = hashmap_find(&tracked->contexts, namer_context_key(sample));
	return entry ? entry->value : 0;
}

u32 namer_learn_context(struct namer *namer, struct tracked *tracked,
			const struct sample_event *sample, const struct thread_answer *answer,
			u32 era)
{
	char comm[COMM_SIZE + 1] = "";
	struct profile_context context = {
		.pid = sample->pid,
		.tid = sample->tid,
		.process = answer->process[0] ? answer->process : comm,
		/* Without BPF, a thread may have ended before its name was read. */
		.thread = answer->thread
				  ?: sample->comm[0] ? comm
						     : answer->process,
		.executable = answer->executable,
		.labels = answer->labels.items,
		.label_count = answer->labels.count,
	};
	u32 id;

	memcpy(comm, sample->comm, COMM_SIZE);
	id = profile_add_context(namer->profile, &context);
	if (era == tracked->context_era)
		hashmap_put(&tracked->contexts, namer_context_key(sample))->value = id;
	return id;
}
