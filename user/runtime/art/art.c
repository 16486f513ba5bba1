/*
 * Android's runtime: the frames of its interpreters, named from the dex files that it lists. Its
 * compiled code is in __jit_debug_descriptor, which runtime/jit/ reads as it does any other.
 */
#include <errno.h>
#include <stdint.h>

#include "art.h"
#include "base/clock.h"
#include "runtime/art/dex.h"
#include "runtime/jit/allowance.h"
#include "runtime/jit/descriptor.h"
#include "runtime/runtime.h"

#define DESCRIPTOR_SYMBOL "__dex_debug_descriptor"
#define DEX_COUNT_LIMIT 4096
#define DEX_MEMORY_LIMIT (1UL << 30)
#define HISTORY (30 * SECOND)
#define PIECE_SIZE (256UL << 10)
/* A file that has named a frame this recently is not dropped for another: they would take turns. */
#define RECENT SECOND

_Static_assert(DEX_SIZE_LIMIT <= DEX_MEMORY_LIMIT, "the largest dex file must have room");
_Static_assert(DEX_SIZE_LIMIT <= UINT32_MAX, "offsets in a dex file have 32 bits");

struct loaded_dex {
	u64 start, size;
	u64 born, died;
	u64 entry;
	u64 used_at;
	struct dex *dex; /* read when a frame first needs it, and again after it was dropped */
	bool unreadable;
};

/* The dex file that is being read. */
struct dex_read {
	struct loaded_dex *loaded; /* or NULL */
	u8 *bytes;
	u64 done;
	int fd;	    /* of the file that backs its memory, or -1 */
	u64 offset; /* in that */
};

struct art {
	struct process *process;
	struct descriptor descriptor;
	VEC(struct loaded_dex *) files; /* the oldest first */
	struct dex_read read;
	size_t memory; /* of the files that are read, or being read */
	struct allowance allowance;
	u64 dropped; /* frames whose file had no room */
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

static size_t memory_of(const struct loaded_dex *loaded)
{
	size_t count = 0;

	if (loaded->dex)
		dex_methods(loaded->dex, &count);
	return loaded->size + count * sizeof(struct dex_method);
}

static void close_dex(struct art *art, struct loaded_dex *loaded)
{
	if (!loaded->dex)
		return;
	art->memory -= memory_of(loaded);
	dex_destroy(TAKE(loaded->dex));
}

static void end_read(struct art *art)
{
	art->memory -= art->read.loaded->size;
	free(art->read.bytes);
	cleanup_close(&art->read.fd);
	art->read = (struct dex_read){ 0 };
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
		if (art->read.loaded == loaded)
			end_read(art);
		close_dex(art, loaded);
		free(loaded);
	}
	art->files.count = kept;
}

/* Closes the files that were last used before `time`, least recent first, until `size` is left. */
static bool reduce_to(struct art *art, size_t size, u64 time)
{
	while (art->memory > size) {
		struct loaded_dex *oldest = NULL;

		vec_for_each(each, &art->files) {
			if ((*each)->dex && (!oldest || (*each)->used_at < oldest->used_at))
				oldest = *each;
		}
		if (!oldest || oldest->used_at >= time)
			return false;
		close_dex(art, oldest);
	}
	return true;
}

/* A quarter is left for the list, and for the descriptions of compiled code. */
static size_t memory_limit(const struct art *art)
{
	return MIN(allowance_bytes(&art->allowance) / 4 * 3, DEX_MEMORY_LIMIT);
}

static int open_if_backing(void *arg, const struct proc_mapping *mapping)
{
	struct art *art = arg;
	u64 start = art->read.loaded->start, size = art->read.loaded->size;

	if (start < mapping->start || start + size > mapping->end || !mapping->inode ||
	    mapping->writable)
		return 0;
	art->read.fd = proc_open_mapped(art->process->pid, mapping->start, mapping->end);
	art->read.offset = mapping->offset + start - mapping->start;
	return 1;
}

static void begin_read(struct art *art, struct loaded_dex *loaded)
{
	art->read = (struct dex_read){ loaded, xreallocarray(NULL, loaded->size, 1), .fd = -1 };
	art->memory += loaded->size;
	proc_each_mapping(art->process->pid, open_if_backing, art);
}

/* The backing file comes first: to read the memory would page all of it into the target. */
static bool read_piece(struct art *art)
{
	struct dex_read *read = &art->read;
	size_t size = MIN(read->loaded->size - read->done, PIECE_SIZE);
	u64 at = read->done;

	read->done += size;
	if (read->fd >= 0 &&
	    pread(read->fd, read->bytes + at, size, (off_t)(read->offset + at)) == (ssize_t)size)
		return true;
	return !read->loaded->died && !memory_read(&art->process->memory, read->loaded->start + at,
						   read->bytes + at, size);
}

static void continue_read(struct art *art, struct turn *turn)
{
	struct loaded_dex *loaded = art->read.loaded;
	bool ok;

	if (!loaded)
		return;
	while ((ok = read_piece(art)) && art->read.done < loaded->size) {
		if (turn_is_over(turn))
			return;
	}
	if (ok && dex_open(TAKE(art->read.bytes), loaded->size, &loaded->dex))
		skipped_add(&art->descriptor.skipped, loaded->entry, "its dex file is corrupt");
	end_read(art);
	loaded->unreadable = !loaded->dex;
	loaded->used_at = clock_now();
	if (loaded->dex)
		art->memory += memory_of(loaded);
}

/* -EAGAIN until the file has been read, -ENOSPC if there is no room, -ENOENT if it is lost. */
static int open_dex(struct art *art, struct loaded_dex *loaded, struct turn *turn)
{
	size_t limit = memory_limit(art);

	loaded->used_at = clock_now();
	if (!loaded->dex && !loaded->unreadable && !loaded->died && !art->read.loaded) {
		if (loaded->size > limit ||
		    !reduce_to(art, limit - loaded->size, loaded->used_at - RECENT))
			return -ENOSPC;
		begin_read(art, loaded);
	}
	if (!loaded->dex)
		continue_read(art, turn);
	if (loaded->dex)
		return 0;
	return loaded->unreadable || (loaded->died && art->read.loaded != loaded) ? -ENOENT
										  : -EAGAIN;
}

static bool art_match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, DESCRIPTOR_SYMBOL, &symbol);
}

/* The analysis is the descriptor's address. */
static int art_analyze(struct object *object, void **analysis, char **why UNUSED)
{
	struct object_symbol symbol;

	if (!object_find_export(object, DESCRIPTOR_SYMBOL, &symbol))
		return -ENOENT;
	*analysis = xdup(&symbol.address, sizeof(symbol.address));
	return 0;
}

static void poll_list(struct art *art, struct turn *turn)
{
	descriptor_poll(&art->descriptor, turn);
	if (!descriptor_is_behind(&art->descriptor))
		descriptor_warn(&art->descriptor, art->process->pid, DESCRIPTOR_SYMBOL);
	forget_dex_files(art, MAX(clock_now(), HISTORY) - HISTORY);
}

static void art_refresh(void *state, u64 pc UNUSED)
{
	struct turn turn = turn_begin(TURN_LENGTH);
	struct art *art = state;

	poll_list(art, &turn);
	continue_read(art, &turn);
	reduce_to(art, memory_limit(art), UINT64_MAX);
}

static bool art_is_behind(void *state)
{
	const struct art *art = state;

	return art->read.loaded || descriptor_is_behind(&art->descriptor);
}

static size_t art_memory(void *state)
{
	const struct art *art = state;

	return sizeof(*art) + art->memory + descriptor_memory(&art->descriptor) +
	       art->files.count * (heap_size(sizeof(struct loaded_dex)) + sizeof(void *));
}

static void art_shrink(void *state)
{
	struct art *art = state;

	allowance_give_way(&art->allowance, art_memory(art));
	if (!reduce_to(art, memory_limit(art), UINT64_MAX) && art->read.loaded)
		end_read(art);
}

static int art_attach(struct process *process, const struct mapping *mapping, const void *analysis,
		      void **state, char **why UNUSED)
{
	static const struct descriptor_watcher watcher = { false, add_dex, remove_dex, NULL };
	struct art *art = xcalloc(1, sizeof(*art));
	AUTO_VEC range_list ranges = { 0 };

	art->process = art->allowance.process = process;
	descriptor_init(&art->descriptor, &process->memory, *(const u64 *)analysis + mapping->bias,
			&watcher, art);
	art->descriptor.entry_limit = 2 * (size_t)DEX_COUNT_LIMIT;
	vec_for_each(part, &process->mappings) {
		if (part->object == mapping->object && part->bias == mapping->bias)
			vec_push(&ranges, { part->start, part->end, .owner = OWNER_ART });
	}
	process_claim(process, OWNER_ART, ranges.items, ranges.count);
	art_refresh(art, 0);
	*state = art;
	return 0;
}

static bool add_method(const struct loaded_dex *loaded, const struct frame *frame,
		       struct symbol_list *out)
{
	u64 offset = frame->address - loaded->start;
	const struct dex *dex = loaded->dex;
	const struct dex_method *method = dex_find(dex, offset);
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

/* Compact files share their data, so several may cover the address. Fails as open_dex() does. */
static int name_frame(struct art *art, const struct frame_query *query, struct symbol_list *out)
{
	struct turn turn = turn_begin(TURN_LENGTH);
	u64 now = clock_now();
	int result = -ENOENT;

	if (query->time > art->descriptor.read_until)
		poll_list(art, &turn);
	if (MIN(query->time, now) > art->descriptor.read_until)
		return -EAGAIN;
	for (size_t i = art->files.count; i--;) {
		struct loaded_dex *loaded = art->files.items[i];
		int err;

		if (query->frame.address - loaded->start >= loaded->size ||
		    loaded->born > query->time || (loaded->died && loaded->died <= query->time))
			continue;
		err = open_dex(art, loaded, &turn);
		if (!err && add_method(loaded, &query->frame, out))
			return 0;
		if (err == -EAGAIN)
			return err;
		if (err == -ENOSPC)
			result = err;
	}
	return result;
}

static enum naming art_symbolize(void *state, const struct frame_query *query,
				 struct symbol_list *out)
{
	struct art *art = state;
	int err;

	if (query->frame.owner != OWNER_ART)
		return NAMING_NOT_MINE;
	err = name_frame(art, query, out);
	if (err == -EAGAIN && !query->last_try)
		return NAMING_LATER;
	if (err == -ENOSPC)
		allowance_count_dropped(&art->allowance, OWNER_ART, ++art->dropped);
	if (err)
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
		bool is_open = !(*loaded)->died && !open_dex(art, *loaded, &(struct turn){ 0 });
		const struct dex *dex = is_open ? (*loaded)->dex : NULL;
		size_t count = 0;
		const struct dex_method *methods = dex ? dex_methods(dex, &count) : NULL;

		for (size_t i = 0; i < count; i++) {
			AUTO_FREE char *name = dex_method_name(dex, &methods[i]);

			visit(arg, (*loaded)->start + methods[i].start, methods[i].size, name,
			      "dex", false);
		}
		close_dex(art, *loaded);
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
	.analyze = art_analyze,
	.attach = art_attach,
	.refresh = art_refresh,
	.is_behind = art_is_behind,
	.memory = art_memory,
	.shrink = art_shrink,
	.symbolize = art_symbolize,
	.describe = art_describe,
	.each_code = art_each_code,
	.destroy = art_destroy,
};
