#include "runtime/openj9/code.h"

#include "arch/instruction.h"
#include "runtime/openj9/machine.h"

#define MAX_CACHES 4096
#define ASSEMBLY_LIMIT (1 << 20)
#define ASSEMBLY_MINIMUM 64 /* a smaller gap between functions is padding */
#define SETUP_LIMIT 2048
#define LOOP_MINIMUM 16384

static void add(range_list *ranges, u64 start, u64 end, enum openj9_code tag)
{
	if (start < end)
		vec_push(ranges, { .start = start, .end = end, .tag = tag });
}

static bool has_cfi(struct object *object, u64 address)
{
	u64 start, end;

	return object_function_bounds(object, address, &start, &end);
}

/* The interpreter is what `bytecodeLoop` points to, or else the one huge function that it calls. */
static void find_loop(range_list *ranges, const struct j9 *vm)
{
	u64 start, end, loop_start, loop_end;
	u8 code[SETUP_LIMIT];
	struct instruction in;

	if (!object_function_bounds(vm->library, j9_global(vm, "bytecodeLoop") - vm->bias, &start,
				    &end))
		return;
	if (end - start > sizeof(code) || object_read(vm->library, start, code, end - start)) {
		add(ranges, vm->bias + start, vm->bias + end, OPENJ9_LOOP);
		return;
	}
	add(ranges, vm->bias + start, vm->bias + end, OPENJ9_LOOP_SETUP);
	for (u64 at = start; at < end; at += in.size) {
		in = instruction_decode(code + (at - start), end - at, at);
		if (in.operation == OP_CALL && in.target &&
		    object_function_bounds(vm->library, in.target, &loop_start, &loop_end) &&
		    loop_start == in.target && loop_end - loop_start >= LOOP_MINIMUM)
			add(ranges, vm->bias + loop_start, vm->bias + loop_end, OPENJ9_LOOP);
	}
}

/* c_cInterpreter is the code without CFI around its inner entry. */
static void find_entry(range_list *ranges, const struct j9 *vm)
{
	u64 inner = vm->tables.interpreter - vm->bias, start = inner, end = inner;

	if (!object_function_bounds(vm->library, inner, &start, &end)) {
		while (inner - start < SETUP_LIMIT && !has_cfi(vm->library, start - 1))
			start--;
		while (end - inner < SETUP_LIMIT && !has_cfi(vm->library, end))
			end++;
	}
	add(ranges, vm->bias + start, vm->bias + end, OPENJ9_ENTRY);
}

static void add_glue(range_list *ranges, struct j9 *vm, const struct mapping *library, u64 start,
		     size_t size)
{
	AUTO_FREE u8 *code = xcalloc(size, 1);

	if (!object_read(library->object, start - library->bias, code, size))
		j9_split_glue(&vm->tables.at, code, size, start, ranges);
}

/* All that the JIT's library has no CFI for is assembly code, which compiled methods call. */
static void find_glue(range_list *ranges, struct j9 *vm)
{
	const struct mapping *library =
		process_find_mapping(vm->process, vm->tables.i2j_returns[0], -1ULL);
	u64 gap = 0, start, end;

	if (!library || !library->object)
		return;
	object_lock(library->object);
	for (u64 at = library->start; at < library->end && (!gap || at - gap < ASSEMBLY_LIMIT);) {
		if (!object_function_bounds(library->object, at - library->bias, &start, &end)) {
			at++;
			continue;
		}
		if (gap && at - gap >= ASSEMBLY_MINIMUM)
			add_glue(ranges, vm, library, gap, at - gap);
		gap = at = MAX(end + library->bias, at + 1);
	}
	object_unlock(library->object);
	vm->tables.glue_start = library->start;
	vm->tables.glue_size = library->end - library->start;
}

/* Caches are cut from one reservation as they are needed, so all of it is claimed at once. */
static bool find_caches(range_list *caches, struct j9 *vm)
{
	u64 list = j9_pointer(vm, j9_global(vm, "jitConfig"), "J9JITConfig", "codeCacheList");
	u64 segment = j9_pointer(vm, list, "J9MemorySegmentList", "nextSegment");
	struct openj9_tables *tables = &vm->tables;
	size_t count = caches->count;

	for (int i = 0; segment && i < MAX_CACHES && caches->count < MAX_CACHES; i++) {
		u64 start = j9_pointer(vm, segment, "J9MemorySegment", "heapBase");
		u64 end = j9_pointer(vm, segment, "J9MemorySegment", "heapTop");
		bool known = start >= end;

		vec_for_each(cache, caches)
			known |= start >= cache->start && end <= cache->end;
		if (!known) {
			u64 last = MAX(end, tables->code_start + tables->code_size);

			add(caches, start, end, OPENJ9_CODE_CACHE);
			tables->code_start = MIN(start, tables->code_start ?: start);
			tables->code_size = last - tables->code_start;
		}
		segment = j9_pointer(vm, segment, "J9MemorySegment", "nextSegment");
	}
	return caches->count != count;
}

/* A walk that waits for a table loses its Java frames, so the VM's own libraries get theirs now. */
static void load_tables(struct j9_code *code, const struct j9 *vm)
{
	if (code->mappings_seen == vm->process->mapping_changes)
		return;
	code->mappings_seen = vm->process->mapping_changes;
	vec_for_each(mapping, &vm->process->mappings) {
		if (strstr(mapping->path, "/libj9") || strstr(mapping->path, "/libjclse"))
			process_load_table(vm->process, mapping->start);
	}
}

void j9_code_update(struct j9_code *code, struct j9 *vm)
{
	AUTO_VEC range_list all = { 0 };
	size_t count = code->fixed.count;

	load_tables(code, vm);
	if (!count) {
		/* Only the running VM tells where these are, so the analysis cannot find them. */
		object_lock(vm->library);
		find_entry(&code->fixed, vm);
		find_loop(&code->fixed, vm);
		object_unlock(vm->library);
	}
	if (!vm->tables.glue_size && vm->tables.i2j_returns[0])
		find_glue(&code->fixed, vm);
	if (!find_caches(&code->caches, vm) && code->fixed.count == count)
		return;
	vec_for_each(range, &code->fixed)
		vec_push(&all, *range);
	vec_for_each(range, &code->caches)
		vec_push(&all, *range);
	process_claim(vm->process, OWNER_OPENJ9, all.items, all.count);
}

void j9_code_deinit(struct j9_code *code)
{
	vec_free(&code->fixed);
	vec_free(&code->caches);
}
