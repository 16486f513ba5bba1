#include "runtime/hotspot/nmethods.h"

#include <xxhash.h>

#define METHOD_FIELD "nmethod::_method|CompiledMethod::_method"
#define MAX_SECTION (16 << 20)
#define MAX_INLINE_DEPTH 256
#define CACHE_BYTES (64 << 20)
#define C2_LEVEL 4

struct section {
	u64 address, size;
	u8 *bytes;
};

/* A copy, since the VM frees code before the last sample of it is named. */
struct nmethod {
	struct blob blob;
	const struct method *method;
	struct section pcs;	 /* PcDescs, by rising offset from the code */
	struct section scopes;	 /* each: the offset of its caller's, a method's index, a bci */
	struct section metadata; /* those methods, from index 1 */
	struct hashmap inlined;	 /* the ones that have been read, by index */
};

static struct section between(u64 start, u64 end)
{
	return (struct section){ start, end - start, NULL };
}

static void locate_sections(const struct vm *vm, struct nmethod *code)
{
	const struct blob *blob = &code->blob;
	u64 immutable = blob_field(vm, blob, "nmethod::_immutable_data", 8);
	u64 base = immutable ?: blob->address;
	u64 pcs = base + blob_field(vm, blob, "nmethod::_scopes_pcs_offset", 4);
	u64 scopes = blob_field(vm, blob, "CompiledMethod::_scopes_data_begin", 8)
			     ?: base + blob_field(vm, blob, "nmethod::_scopes_data_offset", 4);
	u64 mutable = blob_field(vm, blob, "CodeBlob::_mutable_data", 8);

	if (!immutable) {
		/* Up to JDK 22 all of it follows the code. */
		code->metadata = between(
			base + blob_field(vm, blob, "nmethod::_metadata_offset", 4), scopes);
		code->scopes = between(scopes, pcs);
		code->pcs = between(
			pcs, base + blob_field(vm, blob, "nmethod::_dependencies_offset", 4));
		return;
	}
	code->pcs = between(pcs, scopes);
	code->scopes =
		between(scopes, base + blob_field(vm, blob, "nmethod::_immutable_data_size", 4));
	if (mutable) /* JDK 25 */
		code->metadata =
			between(mutable + blob_field(vm, blob, "CodeBlob::_relocation_size", 4),
				mutable + blob_field(vm, blob, "CodeBlob::_mutable_data_size", 4));
	else
		code->metadata =
			between(blob->address + blob_field(vm, blob, "CodeBlob::_data_offset", 4) +
					blob_field(vm, blob, "nmethod::_metadata_offset", 2),
				blob->address + blob_field(vm, blob, "CodeBlob::_size", 4));
}

static size_t copy_section(const struct vm *vm, struct section *section)
{
	section->bytes = vm_copy(vm, section->address, section->size, MAX_SECTION);
	if (!section->bytes)
		section->size = 0;
	return section->size;
}

static void nmethod_destroy(struct nmethod *code)
{
	free(code->pcs.bytes);
	free(code->scopes.bytes);
	free(code->metadata.bytes);
	hashmap_deinit(&code->inlined);
	free(code);
}

DEFINE_AUTO(nmethod)

const struct method *nmethod_method(struct methods *methods, const struct blob *blob)
{
	return methods_read(methods, blob_field(methods->vm, blob, METHOD_FIELD, 8));
}

/* Older VMs clear the method when its class is unloaded, and free the code only later. */
static bool is_loaded(const struct vm *vm, const struct blob *blob)
{
	struct blob now;

	return blob_read(vm, blob->address, &now) && now.identity == blob->identity &&
	       blob_field(vm, &now, METHOD_FIELD, 8);
}

static struct nmethod *find_or_read(struct nmethods *nmethods, u64 address, u32 compile_id)
{
	const struct vm *vm = nmethods->vm;
	u64 key = XXH3_64bits_withSeed(&address, sizeof(address), compile_id);
	struct nmethod *known = hashmap_get(&nmethods->known, key);
	AUTO(nmethod) struct nmethod *code = NULL;
	size_t size = sizeof(*code);

	if (known)
		return known;
	code = xcalloc(1, sizeof(*code));
	if (!blob_read(vm, address, &code->blob) || !code->blob.is_nmethod ||
	    code->blob.identity != compile_id)
		return NULL;
	code->method = nmethod_method(nmethods->methods, &code->blob);
	if (code->blob.level) {
		locate_sections(vm, code);
		size += copy_section(vm, &code->pcs) + copy_section(vm, &code->scopes) +
			copy_section(vm, &code->metadata);
	}
	if (!code->method || !is_loaded(vm, &code->blob))
		return NULL;
	if (nmethods->bytes > CACHE_BYTES)
		nmethods_deinit(nmethods);
	nmethods->bytes += size;
	hashmap_put(&nmethods->known, key)->pointer = code;
	return TAKE(code);
}

static u64 section_uint(const struct section *section, u64 offset, size_t size)
{
	struct cursor c = cursor_over(section->bytes, section->size);

	cursor_seek(&c, offset);
	return cursor_uint(&c, size);
}

/*
 * A PcDesc describes the code that ends at its offset: a call, so that it is found by its return
 * address, or a run of other instructions.
 */
static u32 find_scope(const struct vm *vm, const struct nmethod *code, s64 offset)
{
	u64 size = vm_constant(vm, "sizeof PcDesc") ?: 1, count = code->pcs.size / size, low = 0;
	u64 pc_at = vm_constant(vm, "PcDesc::_pc_offset");

	for (u64 high = count; low < high;) {
		u64 middle = (low + high) / 2;

		if ((s32)section_uint(&code->pcs, middle * size + pc_at, 4) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return section_uint(&code->pcs,
			    low * size + vm_constant(vm, "PcDesc::_scope_decode_offset"), 4);
}

static const struct method *inlined_method(struct nmethods *nmethods, struct nmethod *code,
					   u32 index)
{
	const struct method *method = hashmap_get(&code->inlined, index);

	if (method)
		return method;
	method = methods_read(nmethods->methods,
			      section_uint(&code->metadata, (index - 1ULL) * sizeof(u64), 8));
	if (!method || !is_loaded(nmethods->vm, &code->blob))
		return NULL;
	hashmap_put(&code->inlined, index)->pointer = (void *)method;
	return method;
}

/* Adds the inlined methods of a scope, innermost first, and returns the outermost one's bci. */
static s32 add_inlined(struct nmethods *nmethods, struct nmethod *code, u32 scope,
		       const struct symbol *base, struct symbol_list *out)
{
	struct cursor stream = cursor_over(code->scopes.bytes, code->scopes.size);

	for (int depth = 0; scope && depth < MAX_INLINE_DEPTH; depth++) {
		struct symbol symbol = *base;
		const struct method *method;
		u32 index;
		s32 bci;

		cursor_seek(&stream, scope);
		scope = vm_stream_number(nmethods->vm, &stream);
		index = vm_stream_number(nmethods->vm, &stream);
		bci = (s32)(vm_stream_number(nmethods->vm, &stream) - 1);
		if (!scope)
			return bci;
		method = inlined_method(nmethods, code, index);
		if (!method) {
			symbol_list_add_stale(out);
			continue;
		}
		symbol.flags = SYMBOL_INLINED;
		method_describe(method, bci, &symbol);
		symbol_list_add(out, &symbol);
	}
	return -1;
}

bool nmethods_symbolize(struct nmethods *nmethods, const struct frame *frame,
			struct symbol_list *out)
{
	struct nmethod *code = find_or_read(nmethods, frame->data, frame->identity);
	bool exact = frame->flags & FRAME_EXACT;
	struct symbol symbol = { .module = "HotSpot", .address = frame->address - !exact };
	s32 bci = -1;

	if (!code)
		return false;
	out->code_start = code->blob.address + code->blob.code_start;
	out->code_size = code->blob.code_end - code->blob.code_start;
	symbol.tier =
		code->blob.level && code->blob.level < C2_LEVEL ? TIER_BASELINE : TIER_OPTIMIZED;
	if (!(frame->kind & HOTSPOT_FRAME_PARTIAL)) {
		s64 offset = (s64)(frame->address - out->code_start) + exact;

		bci = add_inlined(nmethods, code, find_scope(nmethods->vm, code, offset), &symbol,
				  out);
	}
	method_describe(code->method, bci, &symbol);
	symbol_list_add(out, &symbol);
	return true;
}

void nmethods_deinit(struct nmethods *nmethods)
{
	hashmap_for_each(entry, &nmethods->known)
		nmethod_destroy(entry->pointer);
	hashmap_deinit(&nmethods->known);
	nmethods->bytes = 0;
}
