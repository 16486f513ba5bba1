#include "runtime/v8/wasm.h"

#include "arch/instruction.h"
#include "base/clock.h"
#include "runtime/v8/code.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/wasm_binary.h"
#include "runtime/v8/frame_flow.h"

#define TABLES_SIZE_LIMIT (8 << 20)
/* Enough for code_builds_frame(). In Liftoff's code, the second instruction may call for a frame.
 */
#define PROLOGUE_SIZE 11

/* While a module lives, V8 gives the addresses of its code to no other code. */
struct wasm_copy {
	struct wasm_code code;
	u64 module, fingerprint;
	u64 since;  /* when it was found where another module's code had been; else 0 */
	u64 script; /* one that has the module, or 0 */
	u32 script_id;
	u8 *tables; /* its positions, if it has inlined anything */
	u8 *bytes;  /* its prologue; or all of it, if it is optimised and starts with no frame */
	size_t memory;
};

_Static_assert(offsetof(struct wasm_copy, code.start) == 0, "copies are searched by that key");

static void destroy_names(void *names)
{
	wasm_names_deinit(names);
	free(names);
}

void v8_wasm_init(struct v8_wasm *wasm, struct v8_heap *heap, u64 state)
{
	*wasm = (struct v8_wasm){
		.heap = heap,
		.engine = { .reader = heap->reader, .state = state },
		.names = { .destroy = destroy_names, .limit = CODE_CACHE_LIMIT },
	};
}

/* Removes the copies from `first` up to `last`. */
static void remove_codes(struct v8_wasm *wasm, size_t first, size_t last)
{
	struct wasm_copy *items = wasm->codes.items;

	for (size_t i = first; i < last; i++) {
		wasm->code_bytes -= items[i].memory;
		free(items[i].tables);
		free(items[i].bytes);
	}
	if (first < last)
		memmove(&items[first], &items[last], (wasm->codes.count - last) * sizeof(*items));
	wasm->codes.count -= last - first;
}

void v8_wasm_clear(struct v8_wasm *wasm)
{
	code_cache_clear(&wasm->names);
	remove_codes(wasm, 0, wasm->codes.count);
	vec_free(&wasm->codes);
}

size_t v8_wasm_memory(const struct v8_wasm *wasm)
{
	return code_cache_memory(&wasm->names) + wasm->code_bytes;
}

/* Makes sure that the module's names are copied, and returns their key, or 0. */
static u64 copy_names(struct v8_wasm *wasm, u64 module)
{
	struct reader *reader = wasm->heap->reader;
	u64 address, size, fingerprint;
	struct wasm_names names;

	if (!wasm_find_binary(&wasm->engine, module, &address, &size))
		return 0;
	fingerprint = wasm_fingerprint(reader, address, size);
	if (!fingerprint || code_cache_find(&wasm->names, 0, fingerprint))
		return fingerprint;
	if (!wasm_names_read(&names, reader, address, size))
		return 0;
	reader_forget_pages(reader);
	if (wasm_fingerprint(reader, address, size) != fingerprint) {
		wasm_names_deinit(&names);
		return 0;
	}
	code_cache_add(&wasm->names, 0, fingerprint, xdup(&names, sizeof(names)),
		       sizeof(names) + wasm_names_memory(&names));
	return fingerprint;
}

static size_t starting_up_to(const struct v8_wasm *wasm, u64 address)
{
	return count_up_to(wasm->codes.items, wasm->codes.count, sizeof(struct wasm_copy), address);
}

static struct wasm_copy *recall(const struct v8_wasm *wasm, u64 pc)
{
	size_t count = starting_up_to(wasm, pc);
	struct wasm_copy *copy = count ? &wasm->codes.items[count - 1] : NULL;

	return copy && pc - copy->code.start < copy->code.size ? copy : NULL;
}

static const struct wasm_names *names_of(const struct v8_wasm *wasm, const struct wasm_copy *copy)
{
	return code_cache_find(&wasm->names, 0, copy->fingerprint);
}

static void copy_details(struct reader *reader, struct wasm_copy *copy)
{
	const struct wasm_code *code = &copy->code;
	u64 tables_size =
		code->inlinings_size ? (u64)code->positions_size + code->inlinings_size : 0;
	u64 size = PROLOGUE_SIZE;

	if (tables_size)
		copy->tables = reader_copy(reader, code->positions, tables_size, TABLES_SIZE_LIMIT);
	copy->bytes = reader_copy(reader, code->start, size, size);
	if (copy->bytes && code->function >= 0 && code->tier == TIER_OPTIMIZED &&
	    !code_builds_frame(copy->bytes, size)) {
		size = MAX(size, code->size);
		free(copy->bytes);
		copy->bytes = reader_copy(reader, code->start, size, V8_CODE_SIZE_LIMIT);
	}
	copy->memory =
		2 * sizeof(*copy) + (copy->tables ? tables_size : 0) + (copy->bytes ? size : 0);
}

/* Takes the place of any copies at its addresses. */
static struct wasm_copy *insert(struct v8_wasm *wasm, struct wasm_copy copy)
{
	size_t at, last;

	if (wasm->code_bytes > CODE_CACHE_LIMIT)
		remove_codes(wasm, 0, wasm->codes.count);
	at = starting_up_to(wasm, copy.code.start) - (recall(wasm, copy.code.start) != NULL);
	last = MAX(at, starting_up_to(wasm, copy.code.start + copy.code.size - 1));
	copy.since = at < last ? clock_now() : 0;
	remove_codes(wasm, at, last);
	vec_extend(&wasm->codes, 1);
	memmove(&wasm->codes.items[at + 1], &wasm->codes.items[at],
		(wasm->codes.count - 1 - at) * sizeof(copy));
	wasm->codes.items[at] = copy;
	wasm->code_bytes += copy.memory;
	return &wasm->codes.items[at];
}

/* The code that a module has at `pc` now, or NULL. A copy lasts until the next is made. */
static struct wasm_copy *find_in_module(struct v8_wasm *wasm, u64 module, u64 pc)
{
	struct wasm_copy fresh = { .module = module }, *known = recall(wasm, pc);
	struct wasm_code again;

	if (!wasm_find_code(&wasm->engine, module, pc, &fresh.code))
		return NULL;
	fresh.fingerprint = copy_names(wasm, module);
	if (!fresh.fingerprint)
		return NULL;
	if (known && known->fingerprint == fresh.fingerprint && known->module == module &&
	    !memcmp(&known->code, &fresh.code, sizeof(fresh.code)))
		return known;
	copy_details(wasm->heap->reader, &fresh);
	reader_forget_pages(wasm->heap->reader);
	if (wasm_find_code(&wasm->engine, module, pc, &again) &&
	    !memcmp(&again, &fresh.code, sizeof(again)))
		return insert(wasm, fresh);
	free(fresh.tables);
	free(fresh.bytes);
	return NULL;
}

/* The code at `pc` in the module of a script, which may be gone by now; or NULL. */
static const struct wasm_copy *find_in_script(struct v8_wasm *wasm, u64 script, u32 id, u64 pc)
{
	struct wasm_copy *copy = recall(wasm, pc);
	u64 module;

	/* Each worker numbers its scripts by itself, so an id alone tells nothing. */
	if (copy && id && copy->script == script && copy->script_id == id && names_of(wasm, copy))
		return copy;
	module = id ? wasm_module_of_script(wasm->heap, script, id) : 0;
	copy = find_in_module(wasm, module, pc);
	reader_forget_pages(wasm->heap->reader);
	if (!copy || wasm_module_of_script(wasm->heap, script, id) != module)
		return NULL;
	copy->script = script;
	copy->script_id = id;
	return copy;
}

/*
 * The code that was at `pc` at that time, as far as is known: what is there now, or what was there
 * last if the process is gone or V8's list of modules has no symbol. NULL if another module may
 * have had the address then.
 */
static const struct wasm_copy *find_anywhere(struct v8_wasm *wasm, u64 pc, u64 time)
{
	u64 module = wasm_module_at(&wasm->engine, pc);
	const struct wasm_copy *copy = find_in_module(wasm, module, pc), *known = recall(wasm, pc);

	/* A module that lives on frees the code that a higher tier has replaced. */
	if (!copy && known &&
	    (module ? known->module == module && known->fingerprint == copy_names(wasm, module)
		    : !wasm->engine.state || memory_is_gone(wasm->heap->reader->memory)))
		copy = known;
	return copy && time >= copy->since && names_of(wasm, copy) ? copy : NULL;
}

static void add_function(const struct wasm_names *names, u32 function, struct symbol symbol,
			 struct symbol_list *out)
{
	AUTO_FREE char *name = wasm_function_name(names, function);

	symbol.name = name;
	symbol.file = names->module;
	symbol.module = "V8";
	symbol.language = LANGUAGE_JAVASCRIPT;
	symbol_list_add(out, &symbol);
}

/*
 * An inlining position is the function's index, from V8 12 a byte that says whether it was entered
 * by a tail call, and the position of the call. A tail call's caller is no longer on the stack.
 */
static bool add_inlined(struct v8_wasm *wasm, const struct wasm_copy *copy, u64 pc,
			struct symbol_list *out)
{
	const struct v8_build *build = wasm->heap->build;
	const struct wasm_code *code = &copy->code;
	const struct wasm_names *names = names_of(wasm, copy);
	size_t flag_size = build->major >= 12, entry_size = sizeof(u32) + flag_size + sizeof(u64);
	const u8 *tables = copy->tables;
	u64 position;
	bool is_on_stack = true;

	if (!tables)
		return false;
	position =
		v8_position_at(build, cursor_over(tables, code->positions_size), pc - code->start);
	for (int depth = 0; V8_INLINING(position) >= 0; depth++) {
		struct cursor entry =
			cursor_over(tables + code->positions_size, code->inlinings_size);
		u32 function;

		cursor_seek(&entry, V8_INLINING(position) * entry_size);
		function = cursor_u32(&entry);
		if (entry.failed || depth == V8_INLINE_LIMIT)
			return false;
		if (is_on_stack)
			add_function(names, function,
				     (struct symbol){ .address = pc,
						      .tier = code->tier,
						      .flags = SYMBOL_INLINED },
				     out);
		is_on_stack = !(flag_size && cursor_u8(&entry));
		position = cursor_u64(&entry);
	}
	if (is_on_stack)
		add_function(names, code->function,
			     (struct symbol){ .address = pc, .tier = code->tier }, out);
	else
		out->symbols.items[out->symbols.count - 1].flags = 0;
	return true;
}

static void add_stub(u64 pc, struct symbol_list *out)
{
	symbol_list_add(out,
			&(struct symbol){ .name = V8_STUB_NAME, .module = "V8", .address = pc });
}

static void add_code(struct v8_wasm *wasm, const struct wasm_copy *copy, u64 pc,
		     struct symbol_list *out)
{
	const struct wasm_code *code = &copy->code;

	if (code->function < 0) {
		add_stub(pc, out);
		return;
	}
	out->code_start = code->start;
	out->code_size = code->size;
	if (code->inlinings_size) {
		if (add_inlined(wasm, copy, pc, out))
			return;
		symbol_list_clear(out);
		symbol_list_add_stale(out);
	}
	add_function(names_of(wasm, copy), code->function,
		     (struct symbol){ .address = pc, .tier = code->tier }, out);
}

static enum v8_frame_state frame_at(const struct wasm_copy *copy, u64 pc)
{
	const struct wasm_code *code = &copy->code;

	if (code->function < 0)
		return V8_FRAME_IS_ABSENT;
	if (!copy->bytes)
		return V8_FRAME_IS_UNKNOWN;
	if (code_builds_frame(copy->bytes, PROLOGUE_SIZE))
		return V8_FRAME_IS_BUILT;
	if (code->tier == TIER_OPTIMIZED)
		return v8_frame_at(copy->bytes, code->size, pc - code->start);
	return pc - code->start > instruction_decode(copy->bytes, PROLOGUE_SIZE, 0).size
		       ? V8_FRAME_IS_BUILT
		       : V8_FRAME_IS_ABSENT;
}

/* Such code is a wrapper for imports, which all modules share. */
static bool is_outside_modules(struct v8_wasm *wasm, u64 pc)
{
	u8 code;

	if (wasm_module_at(&wasm->engine, pc) || recall(wasm, pc))
		return false;
	if (!reader_read(wasm->heap->reader, pc, &code, sizeof(code)))
		wasm->wrappers_block = pc / READ_BLOCK_SIZE;
	return wasm->wrappers_block == pc / READ_BLOCK_SIZE;
}

/* Node.js frees its modules shortly before it exits. After that, the last copies are trusted. */
static enum naming give_up(struct v8_wasm *wasm, const struct frame_query *query, u64 pc,
			   struct symbol_list *out)
{
	const struct wasm_copy *known = recall(wasm, pc);

	if (!query->last_try && known && query->time >= known->since &&
	    !memory_is_gone(wasm->heap->reader->memory))
		return NAMING_LATER;
	symbol_list_add_stale(out);
	return NAMING_FOR_NOW;
}

/* The frame has no room for its script. The leaf is named first, and its copy has that. */
static enum naming name_caller(struct v8_wasm *wasm, const struct frame_query *query,
			       struct symbol_list *out)
{
	u64 pc = frame_instruction(&query->frame), leaf = query->frame.data;
	u32 id = query->frame.identity;
	const struct wasm_copy *copy = recall(wasm, leaf);
	u64 script = copy && id && copy->script_id == id ? copy->script : 0;
	enum v8_frame_state state = V8_FRAME_IS_UNKNOWN;

	if (!script)
		copy = find_anywhere(wasm, leaf, query->time);
	if (copy)
		state = frame_at(copy, leaf);
	else if (is_outside_modules(wasm, leaf))
		state = V8_FRAME_IS_ABSENT;
	if (state == V8_FRAME_IS_UNKNOWN)
		return give_up(wasm, query, leaf, out);
	if (state == V8_FRAME_IS_ABSENT) {
		copy = script ? find_in_script(wasm, script, id, pc)
			      : find_anywhere(wasm, pc, query->time);
		if (!copy)
			return give_up(wasm, query, pc, out);
		add_code(wasm, copy, pc, out);
	}
	return script ? NAMING_LASTING : NAMING_FOR_NOW;
}

enum naming v8_name_wasm_frame(struct v8_wasm *wasm, const struct frame_query *query,
			       struct symbol_list *out)
{
	const struct frame *frame = &query->frame;
	u64 pc = frame_instruction(frame), word;
	const struct wasm_copy *copy;

	if (V8_KIND(frame) == V8_FRAME_WRAPPER) {
		add_stub(pc, out);
		return NAMING_LASTING;
	}
	if (V8_KIND(frame) == V8_FRAME_WASM_CALLER)
		return name_caller(wasm, query, out);
	copy = find_in_script(wasm, frame->data, frame->identity, pc);
	if (copy) {
		add_code(wasm, copy, pc, out);
		return NAMING_LASTING;
	}
	/* Only running code can belong to another module than the frame that it is on. */
	if (V8_SEAL(frame) ? !reader_read(wasm->heap->reader, pc, &word, sizeof(word)) && word &&
				     V8_SEAL(frame) != v8_seal(word)
			   : frame->identity) {
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}
	copy = find_anywhere(wasm, pc, query->time);
	if (copy)
		add_code(wasm, copy, pc, out);
	else if (is_outside_modules(wasm, pc))
		add_stub(pc, out);
	else
		return give_up(wasm, query, pc, out);
	return NAMING_FOR_NOW;
}

/* Its name is its index. */
bool v8_name_wasm_export(struct v8_wasm *wasm, u64 shared, struct symbol symbol,
			 struct symbol_list *out)
{
	struct v8_heap *heap = wasm->heap;
	u64 script = v8_field(heap, shared, heap->build->at.shared_script);
	u64 module = wasm_module_of_script(heap, script, v8_script_id(heap, script));
	const struct wasm_names *names = code_cache_find(&wasm->names, 0, copy_names(wasm, module));
	AUTO_FREE char *index =
		v8_read_string(heap, v8_field(heap, shared, heap->build->at.shared_name));

	if (!v8_is_webassembly_export(heap, shared) || !names || !index || !index[0] ||
	    index[strspn(index, "0123456789")])
		return false;
	add_function(names, strtoul(index, NULL, 10), symbol, out);
	return true;
}
