/*
 * Android's runtime: finds it, and claims its library and its compiled code. The compiled code of a
 * release whose method headers are not known is left to runtime/jit/, which reads its descriptor.
 */
#include <errno.h>

#include "base/text.h"
#include "runtime/art/vm.h"
#include "runtime/common/warning.h"
#include "runtime/jit/descriptor_symbol.h"

#define RUNTIME_SYMBOL "_ZN3art7Runtime9instance_E"
#define IMAGE_VERSION_SYMBOL "_ZN3art11ImageHeader13kImageVersionE"
#define OAT_DATA_SYMBOL "oatdata"
#define ART_11_IMAGE_VERSION "085"
#define DEBUG_INFO_OPTION "-Xcompiler-option --generate-mini-debug-info"

/* Offsets in a descriptor. */
#define DESCRIPTOR_HEAD 16
#define DESCRIPTOR_LOCK 44

static bool match(struct object *object)
{
	return object_export_address(object, DEX_DESCRIPTOR_SYMBOL);
}

static int analyze(struct object *object, void **analysis, char **why UNUSED)
{
	u64 version = object_export_address(object, IMAGE_VERSION_SYMBOL);
	struct art_library library = {
		.dex_descriptor = object_export_address(object, DEX_DESCRIPTOR_SYMBOL),
		.jit_descriptor = object_export_address(object, JIT_DESCRIPTOR_SYMBOL),
		.runtime_slot = object_export_address(object, RUNTIME_SYMBOL),
	};

	if (version)
		object_read(object, version, library.image_version, IMAGE_VERSION_SIZE - 1);
	*analysis = xdup(&library, sizeof(library));
	return 0;
}

static bool is_jit_cache(const struct mapping *mapping)
{
	return !mapping->object && (strstr(mapping->path, "memfd:jit-cache") ||
				    strstr(mapping->path, "memfd:jit-zygote-cache") ||
				    strstr(mapping->path, "anon:dalvik-jit-code-cache"));
}

/* The bytes before the mapping that hold its CodeInfos, or 0 if it holds no compiled Java. */
static u64 data_size_before(const struct mapping *mapping)
{
	u64 data;

	/* The JIT divides its memory evenly between data and code. */
	if (is_jit_cache(mapping))
		return mapping->end - mapping->start;
	if (!mapping->object)
		return 0;
	object_lock(mapping->object);
	data = object_export_address(mapping->object, OAT_DATA_SYMBOL);
	object_unlock(mapping->object);
	return data && data + mapping->bias < mapping->start ? mapping->start - data - mapping->bias
							     : 0;
}

static void claim_code(struct art *art)
{
	struct process *process = art->process;
	struct art_tables tables = { art->tables.dex_list_lock, art->tables.is_known, { { 0 } } };
	AUTO_VEC range_list ranges = { 0 };
	u16 count = 0;

	art->mappings_seen = process->mapping_changes;
	vec_for_each(mapping, &process->mappings) {
		u64 data_size = tables.is_known ? data_size_before(mapping) : 0;

		if (mapping->object == art->object && mapping->bias == art->bias) {
			vec_push(&ranges, { mapping->start, mapping->end, .owner = OWNER_ART });
		} else if (data_size && count < ART_REGION_LIMIT) {
			tables.regions[count++] = (struct art_region){ mapping->start, data_size };
			vec_push(&ranges, { mapping->start, mapping->end, .owner = OWNER_ART,
					    .tag = count });
		}
	}
	if (process->tables.runtime[OWNER_ART] && !memcmp(&tables, &art->tables, sizeof(tables)))
		return;
	if (process_publish_data(process, OWNER_ART, &tables, sizeof(tables)))
		return;
	art->tables = tables;
	process_claim(process, OWNER_ART, ranges.items, ranges.count);
}

static void refresh(void *state, u64 pc UNUSED)
{
	struct art *art = state;

	if (art->mappings_seen != art->process->mapping_changes)
		claim_code(art);
	dex_list_refresh(&art->dex_files);
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why UNUSED)
{
	const struct art_library *library = analysis;
	u64 descriptor = library->dex_descriptor + mapping->bias;
	struct art *art = xcalloc(1, sizeof(*art));

	art->process = process;
	art->library = library;
	art->object = mapping->object;
	art->bias = mapping->bias;
	art->reader.memory = &process->memory;
	art->jit_methods.runtime_slot = library->runtime_slot + mapping->bias;
	art->tables.dex_list_lock = descriptor + DESCRIPTOR_LOCK;
	art->tables.is_known = !strcmp(library->image_version, ART_11_IMAGE_VERSION);
	dex_list_init(&art->dex_files, process, descriptor);
	claim_code(art);
	dex_list_refresh(&art->dex_files);
	*state = art;
	return 0;
}

static bool is_behind(void *state)
{
	return dex_list_is_behind(&((struct art *)state)->dex_files);
}

static size_t memory(void *state)
{
	return sizeof(struct art) + dex_list_memory(&((struct art *)state)->dex_files);
}

static void shrink(void *state)
{
	dex_list_shrink(&((struct art *)state)->dex_files);
}

/* For a frame in JIT code that the step did not walk. */
static void advise_if_undescribed(struct art *art, const struct frame_query *query)
{
	const struct mapping *mapping =
		process_find_mapping(art->process, frame_instruction(&query->frame), query->time);
	u64 head;

	if (art->has_advised || art->tables.is_known || !mapping || !is_jit_cache(mapping) ||
	    reader_read(&art->reader, art->library->jit_descriptor + art->bias + DESCRIPTOR_HEAD,
			&head, sizeof(head)) ||
	    head)
		return;
	art->has_advised = true;
	runtime_warn(
		art->process, NULL, OWNER_ART,
		"stacks in the JIT code of this ART release are incomplete; start the VM with %s",
		DEBUG_INFO_OPTION);
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	if (query->frame.owner == OWNER_ART)
		return art_name_frame(state, query, out);
	advise_if_undescribed(state, query);
	return NAMING_NOT_MINE;
}

/* The interpreters, and the ways from one method into the next. A stripped file names no stub. */
static bool hides(const char *function)
{
	static const char *const prefixes[] = {
		"art::interpreter::",
		"art::ArtMethod::Invoke",
		"art::jit::Jit::MaybeDoOnStackReplacement",
		"art_quick_",
		"artQuickToInterpreterBridge",
		"artQuickGenericJni",
		"artInterpreterTo",
		"Execute",
		"Mterp",
		"mterp_",
		"Nterp",
		"nterp_",
	};

	for (size_t i = 0; function && i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(function, prefixes[i]))
			return true;
	}
	return !function;
}

static void describe(void *state, FILE *out)
{
	const struct art *art = state;
	const struct descriptor *descriptor = &art->dex_files.descriptor;

	fprintf(out, "ART dex descriptor (%s) at %#llx: %zu listed, %llu skipped\n",
		descriptor_kind_name(descriptor->kind), descriptor->address,
		descriptor->entries.count, descriptor->skipped.count);
	if (art->tables.is_known)
		fputs("ART 11: compiled code is read from its method headers\n", out);
	else
		fprintf(out,
			"This ART release's JIT code has no lines, and is walked only with %s, the default in Android 14\n",
			DEBUG_INFO_OPTION);
}

static void each_code(void *state, code_visitor *visit, void *arg)
{
	dex_list_each_code(&((struct art *)state)->dex_files, visit, arg);
}

static void destroy(void *state)
{
	dex_list_deinit(&((struct art *)state)->dex_files);
	free(state);
}

const struct runtime_ops art_runtime = {
	.name = "ART",
	.traits = { .rank = RANK_KNOWN, .omits_frame_pointers = true, .has_unclaimed_code = true },
	.match = match,
	.analyze = analyze,
	.attach = attach,
	.refresh = refresh,
	.is_behind = is_behind,
	.memory = memory,
	.shrink = shrink,
	.symbolize = symbolize,
	.hides = hides,
	.describe = describe,
	.each_code = each_code,
	.destroy = destroy,
};
