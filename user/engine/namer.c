#include "engine/namer.h"

#include <xxhash.h>

#include "base/clock.h"

#define FRAME_CACHE_LIMIT 200000
/* Threads are renamed, and a container's labels may be written after its first samples. */
#define CONTEXT_LIFETIME SECOND
#define HITS_TO_KEEP_CODE 2
#define CODE_SIZE_LIMIT (256 << 10)

/* The names of one physical frame, outermost first. */
struct named_frame {
	u64 code_key; /* 0 if it has no machine code, or that is kept */
	u32 count;
	u8 language;
	u32 ids[];
};

void namer_init(struct namer *namer, struct containers *containers, bool keep_code)
{
	*namer = (struct namer){ .containers = containers, .keep_code = keep_code };
	namer->profile = profile_create();
}

void namer_deinit(struct namer *namer)
{
	if (namer->profile)
		profile_destroy(namer->profile);
	kallsyms_deinit(&namer->kallsyms);
	hashmap_deinit(&namer->kernel_frames);
	hashmap_deinit(&namer->code_hits);
	symbol_list_deinit(&namer->symbols);
}

struct profile *namer_renew(struct namer *namer)
{
	struct profile *old = namer->profile;

	namer->profile = profile_create();
	*profile_info(namer->profile) = *profile_info(old);
	hashmap_deinit(&namer->kernel_frames);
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

static struct named_frame *intern(struct namer *namer, const struct symbol_list *list)
{
	size_t count = list->symbols.count;
	struct named_frame *named = xcalloc(1, sizeof(*named) + count * sizeof(u32));

	for (size_t i = count; i--;) {
		const struct symbol *symbol = &list->symbols.items[i];

		named->ids[named->count++] = profile_add_frame(namer->profile, symbol);
		if (language_is_managed(symbol->language))
			named->language = symbol->language;
	}
	if (namer->keep_code && count && list->code_size && list->code_size <= CODE_SIZE_LIMIT) {
		const char *name = list->symbols.items[count - 1].name;

		named->code_key = XXH3_64bits_withSeed(name, strlen(name),
						       list->code_start ^ list->code_size << 44);
	}
	return named;
}

static int read_code(struct tracked *tracked, const struct frame_query *query,
		     const struct symbol_list *list, u8 *bytes)
{
	const struct process *process = tracked->subject.process;
	const struct mapping *mapping =
		process_find_mapping(process, query->frame.address, query->time);

	if (list->code) {
		memcpy(bytes, list->code, list->code_size);
		return 0;
	}
	if (query->frame.owner == OWNER_NATIVE && mapping && mapping->object)
		return object_read(mapping->object, list->code_start, bytes, list->code_size);
	return memory_read(&process->memory, list->code_start, bytes, list->code_size);
}

/* Names the frame anew, which checks that its code is still there. */
static void keep_code(struct namer *namer, struct tracked *tracked, const struct frame_query *query,
		      u32 frame)
{
	struct symbol_list *list = &namer->symbols;

	symbol_list_clear(list);
	subject_symbolize(&tracked->subject, query, list);
	if (!list->code_size || list->code_size > CODE_SIZE_LIMIT)
		return;

	AUTO_FREE u8 *bytes = xcalloc(list->code_size, 1);

	if (read_code(tracked, query, list, bytes) == 0)
		profile_add_code(namer->profile, &(struct profile_code){ frame, list->code_start,
									 list->code_size, bytes });
}

static void count_hit(struct namer *namer, struct tracked *tracked, const struct frame_query *query,
		      struct named_frame *named)
{
	u64 hits = ++hashmap_put(&namer->code_hits, named->code_key)->value;

	if (hits == HITS_TO_KEEP_CODE)
		keep_code(namer, tracked, query, named->ids[0]);
	if (hits >= HITS_TO_KEEP_CODE)
		named->code_key = 0;
}

bool namer_push(struct namer *namer, struct tracked *tracked, const struct frame_query *query,
		struct named_stack *stack)
{
	u64 key = XXH3_64bits(&query->frame, sizeof(query->frame));
	struct named_frame *named = hashmap_get(&tracked->frames, key);
	AUTO_FREE struct named_frame *passing = NULL;

	/* A sample that waited may be older than the mapping that the cache knows. */
	if (!named || query->time < tracked->remapped_at) {
		enum naming naming;

		symbol_list_clear(&namer->symbols);
		naming = subject_symbolize(&tracked->subject, query, &namer->symbols);
		if (naming == NAMING_LATER && !query->last_try)
			return false;
		if (naming == NAMING_LATER && !namer->symbols.symbols.count)
			symbol_list_add_stale(&namer->symbols);
		if (namer->symbols.left_wrongly)
			*stack = namer_root(namer, STOP_NO_RULE);
		named = intern(namer, &namer->symbols);
		if (naming != NAMING_LASTING || query->time < tracked->remapped_at) {
			passing = named;
			stack->lasting = false;
		} else {
			if (tracked->frames.count >= FRAME_CACHE_LIMIT)
				hashmap_deinit_and_free(&tracked->frames);
			hashmap_put(&tracked->frames, key)->pointer = named;
		}
	}
	if (named->code_key && query->frame.flags & FRAME_EXACT)
		count_hit(namer, tracked, query, named);
	for (u32 i = 0; i < named->count; i++)
		stack->id = profile_add_stack(namer->profile, stack->id, named->ids[i]);
	stack->language = named->language ?: stack->language;
	return true;
}

static struct symbol kernel_symbol(struct namer *namer, u64 address)
{
	const char *module = "", *name = kallsyms_find(&namer->kallsyms, address, &module);

	return (struct symbol){
		.name = name ?: "[kernel]",
		.module = module[0] ? module : "[kernel]",
		.language = LANGUAGE_KERNEL,
	};
}

void namer_symbolize_kernel(struct namer *namer, u64 address, struct symbol_list *out)
{
	struct symbol symbol = kernel_symbol(namer, address);

	symbol_list_add(out, &symbol);
}

static bool is_probe_frame(const char *name)
{
	return starts_with(name, "bpf_prog_") || starts_with(name, "bpf_trace_run") ||
	       starts_with(name, "__bpf_trace_") || starts_with(name, "__traceiter_") ||
	       starts_with(name, "bpf_get_stack") || starts_with(name, "__bpf_get_stack");
}

u32 namer_push_kernel(struct namer *namer, u32 stack, const u64 *addresses, size_t count)
{
	for (size_t i = count; i--;) {
		u64 address = addresses[i] - (i > 0);
		struct hashmap_entry *entry = hashmap_put(&namer->kernel_frames, address);

		if (!entry->value) {
			struct symbol symbol = kernel_symbol(namer, address);

			entry->value = profile_add_frame(namer->profile, &symbol);
		}
		stack = profile_add_stack(namer->profile, stack, entry->value);
	}
	return stack;
}

size_t namer_probe_frames(struct namer *namer, const u64 *addresses, size_t count)
{
	size_t probes = 0;

	while (probes < count && is_probe_frame(kernel_symbol(namer, addresses[probes] - 1).name))
		probes++;
	return probes;
}

static u32 add_context(struct namer *namer, struct tracked *tracked,
		       const struct sample_event *sample)
{
	AUTO_FREE char *full_name =
		subject_thread_name(&tracked->subject, (pid_t)sample->inner_tid);
	AUTO_VEC VEC(struct label) labels = { 0 };
	const char *process = tracked->subject.process->name;
	const struct label *found;
	size_t count =
		containers_labels(namer->containers, (pid_t)sample->pid, sample->cgroup, &found);
	char comm[COMM_SIZE + 1] = "", virtual_thread[24];

	memcpy(comm, sample->comm, COMM_SIZE);
	for (size_t i = 0; i < count; i++)
		vec_push(&labels, found[i]);
	if (sample->label) {
		snprintf(virtual_thread, sizeof(virtual_thread), "%llu", sample->label);
		vec_push(&labels, { "virtual_thread", virtual_thread });
	}
	return profile_add_context(namer->profile, &(struct profile_context){
							   .pid = sample->pid,
							   .tid = sample->tid,
							   .process = process[0] ? process : comm,
							   .thread = full_name ?: comm,
							   .labels = labels.items,
							   .label_count = labels.count,
						   });
}

u32 namer_context(struct namer *namer, struct tracked *tracked, const struct sample_event *sample)
{
	u64 seed =
		XXH3_64bits((u64[]){ sample->tid, sample->cgroup, sample->label }, 3 * sizeof(u64));
	u64 key = XXH3_64bits_withSeed(sample->comm, strnlen(sample->comm, COMM_SIZE), seed);
	struct hashmap_entry *entry;

	if (sample->time > tracked->contexts_at + CONTEXT_LIFETIME &&
	    !tracked->subject.process->ended_at) {
		tracked->contexts_at = sample->time;
		hashmap_deinit(&tracked->contexts);
	}
	entry = hashmap_put(&tracked->contexts, key);
	if (!entry->value)
		entry->value = add_context(namer, tracked, sample);
	return entry->value;
}
