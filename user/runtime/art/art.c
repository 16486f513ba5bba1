/*
 * Android's runtime: the frames of its interpreters, named from the dex files that it lists. Its
 * compiled code is in __jit_debug_descriptor, which runtime/jit/ reads as it does any other.
 */
#include <stdint.h>

#include "art.h"
#include "base/clock.h"
#include "runtime/art/dex.h"
#include "runtime/jit/descriptor.h"
#include "runtime/runtime.h"

#define DESCRIPTOR_SYMBOL "__dex_debug_descriptor"
#define DEX_COUNT_LIMIT 4096
#define DEX_MEMORY_LIMIT (1UL << 30)
#define HISTORY (30 * SECOND)

struct loaded_dex {
	u64 start, size;
	u64 born, died;
	u64 entry;
	struct dex *dex; /* read when a frame first needs it */
	bool tried;
};

struct art {
	struct process *process;
	struct descriptor descriptor;
	VEC(struct loaded_dex *) files; /* the oldest first */
	size_t memory;
};

static void *add_dex(void *arg, const struct listed_file *file)
{
	struct art *art = arg;
	struct loaded_dex *loaded;
	u8 header[DEX_HEADER_SIZE];
	u64 size = 0;

	if (!memory_read(&art->process->memory, file->address, header, sizeof(header)))
		size = dex_size(header, sizeof(header));
	if (!size || size > DEX_SIZE_LIMIT || art->files.count == DEX_COUNT_LIMIT) {
		skipped_add(&art->descriptor.skipped, file->entry,
			    "no dex file, one over 256 MiB, or one more than 4,096");
		return NULL;
	}
	loaded = xcalloc(1, sizeof(*loaded));
	/* The header's size, since ART 11 leaves a compact file's data out of the entry's. */
	*loaded = (struct loaded_dex){ file->address, size, file->born, .entry = file->entry };
	vec_push(&art->files, loaded);
	return loaded;
}

static void remove_dex(void *arg UNUSED, void *handle, u64 time)
{
	struct loaded_dex *loaded = handle;

	if (loaded)
		loaded->died = time;
}

static void forget_dex_files(struct art *art, u64 before)
{
	size_t kept = 0;

	for (size_t i = 0; i < art->files.count; i++) {
		struct loaded_dex *loaded = art->files.items[i];

		if (!loaded->died || loaded->died >= before) {
			art->files.items[kept++] = loaded;
			continue;
		}
		if (loaded->dex) {
			art->memory -= loaded->size;
			dex_destroy(loaded->dex);
		}
		free(loaded);
	}
	art->files.count = kept;
}

struct file_read {
	pid_t pid;
	const struct loaded_dex *loaded;
	void *bytes;
};

static int read_if_backed(void *arg, const struct proc_mapping *mapping)
{
	const struct file_read *read = arg;
	u64 start = read->loaded->start, size = read->loaded->size;
	AUTO_CLOSE int fd = -1;

	if (start < mapping->start || start + size > mapping->end || !mapping->inode ||
	    mapping->writable)
		return 0;
	fd = proc_open_mapped(read->pid, mapping->start, mapping->end);
	return fd >= 0 && pread(fd, read->bytes, size,
				(off_t)(mapping->offset + start - mapping->start)) == (ssize_t)size;
}

/* The backing file comes first: to read the memory would page all of it into the target. */
static const struct dex *open_dex(struct art *art, struct loaded_dex *loaded)
{
	struct file_read read = { art->process->pid, loaded, NULL };

	if (loaded->tried || loaded->died || art->memory + loaded->size > DEX_MEMORY_LIMIT)
		return loaded->dex;
	loaded->tried = true;
	read.bytes = xcalloc(1, loaded->size);
	if (proc_each_mapping(read.pid, read_if_backed, &read) != 1 &&
	    memory_read(&art->process->memory, loaded->start, read.bytes, loaded->size))
		free(read.bytes);
	else if (dex_open(read.bytes, loaded->size, &loaded->dex))
		skipped_add(&art->descriptor.skipped, loaded->entry, "its dex file is corrupt");
	else
		art->memory += loaded->size;
	return loaded->dex;
}

static bool art_match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, DESCRIPTOR_SYMBOL, &symbol);
}

static void art_refresh(void *state, u64 pc UNUSED)
{
	struct art *art = state;

	descriptor_poll(&art->descriptor);
	descriptor_warn(&art->descriptor, art->process->pid, DESCRIPTOR_SYMBOL);
	forget_dex_files(art, MAX(clock_now(), HISTORY) - HISTORY);
}

static int art_attach(struct process *process, const struct mapping *mapping,
		      const void *analysis UNUSED, void **state, char **why UNUSED)
{
	static const struct descriptor_watcher watcher = { false, add_dex, remove_dex };
	struct art *art = xcalloc(1, sizeof(*art));
	AUTO_VEC range_list ranges = { 0 };
	struct object_symbol symbol = { 0 };

	object_find_export(mapping->object, DESCRIPTOR_SYMBOL, &symbol);
	art->process = process;
	descriptor_init(&art->descriptor, &process->memory, symbol.address + mapping->bias,
			&watcher, art);
	vec_for_each(part, &process->mappings) {
		if (part->object == mapping->object && part->bias == mapping->bias)
			vec_push(&ranges, { part->start, part->end, .owner = OWNER_ART });
	}
	process_claim(process, OWNER_ART, ranges.items, ranges.count);
	art_refresh(art, 0);
	*state = art;
	return 0;
}

static bool add_method(struct art *art, struct loaded_dex *loaded, const struct frame *frame,
		       struct symbol_list *out)
{
	u64 offset = frame->address - loaded->start;
	const struct dex *dex = offset < loaded->size ? open_dex(art, loaded) : NULL;
	const struct dex_method *method = dex ? dex_find(dex, offset) : NULL;
	AUTO_FREE char *name = NULL;
	struct dex_position position;

	if (!method)
		return false;
	name = dex_method_name(dex, method);
	position = dex_position_at(dex, method, offset - method->start);
	symbol_list_add(out, &(struct symbol){
				     .name = name,
				     .file = position.file,
				     .module = "ART",
				     .line = frame->kind == ART_FRAME_METHOD ? 0 : position.line,
				     .language = LANGUAGE_JAVA,
				     .tier = TIER_INTERPRETED,
			     });
	return true;
}

/* Compact files share their data, so several may cover the address. */
static enum naming art_symbolize(void *state, const struct frame_query *query,
				 struct symbol_list *out)
{
	struct art *art = state;

	if (query->frame.owner != OWNER_ART)
		return NAMING_NOT_MINE;
	if (query->time > art->descriptor.checked_at)
		art_refresh(art, 0);
	for (size_t i = art->files.count; i--;) {
		struct loaded_dex *loaded = art->files.items[i];

		if (loaded->born <= query->time && (!loaded->died || query->time < loaded->died) &&
		    add_method(art, loaded, &query->frame, out))
			return NAMING_FOR_NOW;
	}
	symbol_list_add_stale(out);
	return NAMING_FOR_NOW;
}

static void art_describe(void *state, FILE *out)
{
	const struct descriptor *descriptor = &((struct art *)state)->descriptor;

	fprintf(out, "ART dex descriptor (%s) at %#llx: %zu listed, %llu skipped\n",
		descriptor_kind_name(descriptor->kind), descriptor->address,
		descriptor->entries.count, descriptor->skipped.count);
	fputs("ART describes compiled code only with -Xcompiler-option --generate-mini-debug-info, "
	      "the default in Android 14\n",
	      out);
}

static void art_each_code(void *state, code_visitor *visit, void *arg)
{
	struct art *art = state;

	vec_for_each(loaded, &art->files) {
		const struct dex *dex = (*loaded)->died ? NULL : open_dex(art, *loaded);
		size_t count = 0;
		const struct dex_method *methods = dex ? dex_methods(dex, &count) : NULL;

		for (size_t i = 0; i < count; i++) {
			AUTO_FREE char *name = dex_method_name(dex, &methods[i]);

			visit(arg, (*loaded)->start + methods[i].start, methods[i].size, name,
			      "dex", false);
		}
	}
}

static void art_destroy(void *state)
{
	struct art *art = state;

	descriptor_deinit(&art->descriptor);
	forget_dex_files(art, UINT64_MAX);
	vec_free(&art->files);
	free(art);
}

const struct runtime_ops art_runtime = {
	.name = "ART",
	.traits = { .rank = RANK_KNOWN },
	.match = art_match,
	.attach = art_attach,
	.refresh = art_refresh,
	.symbolize = art_symbolize,
	.describe = art_describe,
	.each_code = art_each_code,
	.destroy = art_destroy,
};
