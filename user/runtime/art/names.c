/* Names ART's frames, with their lines and the methods that are inlined in them. */
#include <errno.h>

#include "runtime/art/code_info.h"
#include "runtime/art/vm.h"

#define SHARED_CODE_SUFFIX " [or an equal method]"

/* One frame that is being named. Its functions fail as dex_list_find() does. */
struct naming_job {
	struct art *art;
	const struct frame_query *query;
	const struct frame *frame; /* the query's */
	struct symbol_list *out;
	bool is_lasting; /* the same frame will have these names in every sample */
};

static bool holds_bytecode(const struct dex *dex, u64 offset)
{
	return dex_find(dex, offset);
}

static bool is_start(const struct dex *dex UNUSED, u64 offset)
{
	return !offset;
}

static int find_dex(struct naming_job *job, u64 address, dex_filter *accepts, struct found_dex *out)
{
	int err = dex_list_find(&job->art->dex_files, address, job->query, accepts, out);

	job->is_lasting &= !err && out->is_loaded;
	return err;
}

/* Completes `symbol` with what the method's debug info says about a bytecode. */
static void add_position(const struct dex *dex, const struct dex_method *method, u32 dex_pc,
			 struct symbol *symbol)
{
	struct dex_position first;
	struct dex_position position =
		dex_position_at(dex, method, dex_pc == NO_DEX_PC ? 0 : dex_pc * 2, &first);

	symbol->file = position.file;
	symbol->line = dex_pc == NO_DEX_PC ? 0 : position.line;
	symbol->first_line = first.line;
	if (strcmp(first.file, position.file) != 0)
		symbol->first_file = first.file;
}

static struct symbol java_symbol(enum tier tier)
{
	return (struct symbol){ .module = "ART", .language = LANGUAGE_JAVA, .tier = tier };
}

static int add_method(struct naming_job *job, struct method_id id, u32 dex_pc, struct symbol symbol)
{
	const struct dex_method *method;
	AUTO_FREE char *name = NULL;
	struct found_dex found;
	int err = find_dex(job, id.dex_start, is_start, &found);

	/* The ArtMethods of a file that is gone may have been freed, and used again. */
	if (err || !found.is_loaded)
		return err ?: -ENOENT;
	symbol.name = name = dex_method_name(found.dex, id.index);
	method = dex_find_index(found.dex, id.index);
	if (method)
		add_position(found.dex, method, dex_pc, &symbol);
	symbol_list_add(job->out, &symbol);
	return 0;
}

/* Of the methods that share some bytecode, the one that the frame's ArtMethod is; or NULL. */
static const struct dex_method *choose_sharer(struct naming_job *job, const struct found_dex *found,
					      const struct dex_method *any)
{
	const struct dex_method *method = NULL;
	struct method_id id;

	if (found->is_loaded &&
	    method_identify(&job->art->reader, art_method_of(job->frame->data), &id) &&
	    id.dex_start == found->start)
		method = dex_find_index(found->dex, id.index);
	return method && method->start == any->start ? method : NULL;
}

static int name_interpreted(struct naming_job *job)
{
	struct symbol symbol = java_symbol(TIER_INTERPRETED);
	AUTO_FREE char *name = NULL, *shown = NULL;
	const struct dex_method *method, *chosen;
	struct found_dex found;
	int err = find_dex(job, job->frame->address, holds_bytecode, &found);
	u64 offset;

	if (err)
		return err;
	offset = job->frame->address - found.start;
	method = dex_find(found.dex, offset);
	chosen = dex_shares_code(found.dex, method) ? choose_sharer(job, &found, method) : method;
	method = chosen ?: method;
	name = dex_method_name(found.dex, method->index);
	symbol.name = shown = xformat("%s%s", name, chosen ? "" : SHARED_CODE_SUFFIX);
	add_position(found.dex, method,
		     job->frame->kind == ART_FRAME_METHOD ? NO_DEX_PC
							  : (offset - method->start) / 2,
		     &symbol);
	symbol_list_add(job->out, &symbol);
	return 0;
}

/* The garbage collector may be moving the method's class, so a failure can pass. */
static int identify(struct naming_job *job, u64 method, struct method_id *out)
{
	if (method_identify(&job->art->reader, method, out))
		return 0;
	return memory_is_gone(&job->art->process->memory) ? -ENOENT : -EAGAIN;
}

static int name_native_method(struct naming_job *job)
{
	struct method_id id;

	return identify(job, art_method_of(job->frame->data), &id)
		       ?: add_method(job, id, NO_DEX_PC, java_symbol(TIER_INTERPRETED));
}

static int add_scopes(struct naming_job *job, u64 method, const struct code_place *place,
		      struct symbol symbol)
{
	struct method_id outer;
	int err = identify(job, method, &outer);

	for (u32 i = place->scope_count; !err && i--;) {
		const struct code_scope *scope = &place->scopes[i];
		struct method_id id = { outer.dex_start, i ? scope->method_index : outer.index };

		symbol.flags = i ? SYMBOL_INLINED : 0;
		if (scope->method)
			err = identify(job, scope->method, &id);
		err = err ?: add_method(job, id, scope->dex_pc, symbol);
	}
	return err;
}

/* An oat file's mini debug info names the code whose method is not known. */
static int add_oat_symbol(struct naming_job *job, const struct mapping *oat, struct symbol symbol)
{
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };

	job->is_lasting &= file_cache_symbolize(job->art->process->files, oat->file,
						symbol.address - oat->bias, &names);
	symbol.name = names.symbols.items[0].name;
	symbol_list_add(job->out, &symbol);
	return 0;
}

static int add_compiled(struct naming_job *job, const struct mapping *mapping, u64 code,
			const struct code_place *place)
{
	struct symbol symbol = java_symbol(place->is_baseline ? TIER_BASELINE : TIER_OPTIMIZED);
	u64 method = art_method_of(job->frame->data);
	struct art *art = job->art;

	symbol.address = frame_instruction(job->frame);
	if (place->is_bare_stub) {
		symbol.name = "art_jni_trampoline";
		symbol.tier = TIER_NONE;
		symbol.flags = SYMBOL_HIDDEN;
		symbol_list_add(job->out, &symbol);
		return 0;
	}
	if (!method && mapping->object)
		return add_oat_symbol(job, mapping, symbol);
	if (!method) {
		/* Another method's code, equal in all that its identity covers, may come here. */
		job->is_lasting = false;
		method = jit_methods_find(&art->jit_methods, &art->reader, mapping->start,
					  mapping->end, code);
	}
	return method ? add_scopes(job, method, place, symbol) : -ENOENT;
}

/* The header of the frame's code, or 0 if other code has taken its place. */
static u64 read_header(struct naming_job *job, u64 code)
{
	u64 words[2];

	reader_forget_pages(&job->art->reader);
	if (reader_read(&job->art->reader, code - ART_HEADER_SIZE, words, sizeof(words)) ||
	    art_code_identity(words[0], words[1], code, frame_instruction(job->frame)) !=
		    job->frame->identity)
		return 0;
	return words[0];
}

static int name_compiled(struct naming_job *job)
{
	const struct frame *frame = job->frame;
	u64 code = art_code_start(frame_instruction(frame), frame->identity);
	const struct mapping *mapping =
		process_find_mapping(job->art->process, code, job->query->time);
	u64 header = read_header(job, code);
	struct code_place place;
	bool is_valid;

	if (!mapping || !header)
		return -ENOENT;
	is_valid = code_info_read(&job->art->reader, code - (u32)header,
				  frame->flags & FRAME_EXACT ? 0 : frame->address - code, &place);
	if (!is_valid || job->art->reader.failed || !read_header(job, code))
		return -ENOENT;
	job->out->code_start = code;
	job->out->code_size = art_header_code_size(header);
	return add_compiled(job, mapping, code, &place);
}

enum naming art_name_frame(struct art *art, const struct frame_query *query,
			   struct symbol_list *out)
{
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };
	bool is_dated = query->frame.data >> ART_METHOD_BITS != ART_CHANGES_UNKNOWN;
	struct naming_job job = { art, query, &query->frame, &names, is_dated };
	int err;

	READER_CACHE_PAGES(&art->reader);
	if (query->frame.kind == ART_FRAME_COMPILED)
		err = name_compiled(&job);
	else if (query->frame.kind == ART_FRAME_GENERIC_JNI)
		err = name_native_method(&job);
	else
		err = name_interpreted(&job);
	if (err == -EAGAIN && !query->last_try)
		return NAMING_LATER;
	if (err) {
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}
	out->code_start = names.code_start;
	out->code_size = names.code_size;
	vec_for_each(symbol, &names.symbols)
		symbol_list_add(out, symbol);
	return job.is_lasting ? NAMING_LASTING : NAMING_FOR_NOW;
}
