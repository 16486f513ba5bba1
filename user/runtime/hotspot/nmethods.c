#include "runtime/hotspot/nmethods.h"

#include "runtime/hotspot/scopes.h"

#define METHOD_FIELD "nmethod::_method|CompiledMethod::_method"
#define MAX_SECTION (16 << 20)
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
	struct section text;
	struct section pcs, scopes;
	struct section metadata; /* the scopes' methods, from index 1 */
	struct hashmap inlined;	 /* the ones that have been read, by index */
	bool describes_all_code; /* and not only its calls and safepoints */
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
	section->bytes = reader_copy(vm->reader, section->address, section->size, MAX_SECTION);
	if (!section->bytes)
		section->size = 0;
	return section->size;
}

static void nmethod_destroy(struct nmethod *code)
{
	free(code->text.bytes);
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

	reader_forget_pages(vm->reader);
	return blob_read(vm, blob->address, &now) && now.identity == blob->identity &&
	       blob_field(vm, &now, METHOD_FIELD, 8);
}

static struct debug_info debug_info_of(const struct vm *vm, const struct nmethod *code)
{
	return (struct debug_info){ vm, cursor_over(code->pcs.bytes, code->pcs.size),
				    cursor_over(code->scopes.bytes, code->scopes.size),
				    cursor_over(code->text.bytes, code->text.size) };
}

/*
 * DebugNonSafepoints can change while the VM runs, and an agent can turn it on in secret, so each
 * method must tell for itself. Every call and safepoint has a map of its references.
 */
static bool describes_all_code(const struct vm *vm, const struct nmethod *code)
{
	struct debug_info info = debug_info_of(vm, code);
	u64 maps = blob_field(vm, &code->blob, "CodeBlob::_oop_maps", 8);
	u64 count = vm_field(vm, maps, "ImmutableOopMapSet::_count|OopMapSet::_om_count", 4);

	if (!vm_has(vm, "CodeBlob::_oop_maps") || (maps && !count))
		return vm->describes_all_code;
	return scopes_count_places(&info) > count;
}

static const struct method *inlined_method(struct nmethods *nmethods, struct nmethod *code,
					   u32 index)
{
	const struct method *method = hashmap_get(&code->inlined, index);
	struct cursor metadata = cursor_over(code->metadata.bytes, code->metadata.size);

	if (method)
		return method;
	cursor_seek(&metadata, (index - 1ULL) * sizeof(u64));
	method = methods_read(nmethods->methods, cursor_u64(&metadata));
	if (!method || !is_loaded(nmethods->vm, &code->blob))
		return NULL;
	hashmap_put(&code->inlined, index)->pointer = (void *)method;
	return method;
}

/* The kernel sends the copies of inlined methods only once, so none may be left for later. */
static void read_all_inlined(struct nmethods *nmethods, struct nmethod *code)
{
	struct reader *reader = nmethods->vm->reader;
	struct cursor metadata = cursor_over(code->metadata.bytes, code->metadata.size);
	u64 vtable = reader_u64(reader, blob_field(nmethods->vm, &code->blob, METHOD_FIELD, 8));

	for (u32 index = 1; index <= MIN(code->metadata.size / sizeof(u64), HOTSPOT_MAX_METADATA);
	     index++) {
		if (reader_u64(reader, cursor_u64(&metadata)) == vtable)
			inlined_method(nmethods, code, index);
	}
}

static struct nmethod *find_or_read(struct nmethods *nmethods, u64 address, u32 compile_id)
{
	const struct vm *vm = nmethods->vm;
	struct nmethod *known = code_cache_find(&nmethods->known, address, compile_id);
	AUTO(nmethod) struct nmethod *code = NULL;
	size_t size = sizeof(*code);

	if (known)
		return known;
	code = xcalloc(1, sizeof(*code));
	if (!blob_read(vm, address, &code->blob) || !code->blob.is_nmethod ||
	    code->blob.identity != compile_id)
		return NULL;
	code->method = nmethod_method(nmethods->methods, &code->blob);
	code->text = between(address + code->blob.code_start, address + code->blob.code_end);
	size += copy_section(vm, &code->text);
	if (code->blob.level) {
		locate_sections(vm, code);
		size += copy_section(vm, &code->pcs) + copy_section(vm, &code->scopes) +
			copy_section(vm, &code->metadata);
		code->describes_all_code = describes_all_code(vm, code);
	}
	if (!code->method || !is_loaded(vm, &code->blob))
		return NULL;
	if (vm->reader->memory->source)
		read_all_inlined(nmethods, code);
	return code_cache_add(&nmethods->known, address, compile_id, TAKE(code), size);
}

/* Adds the inlined methods of a chain, innermost first. */
static void add_inlined(struct nmethods *nmethods, struct nmethod *code, const struct scopes *chain,
			const struct symbol *base, struct symbol_list *out)
{
	for (u32 i = chain->count; i-- > 1;) {
		const struct method *method = inlined_method(nmethods, code, chain->at[i].method);
		struct symbol symbol = *base;

		if (!method) {
			symbol_list_add_stale(out);
			continue;
		}
		symbol.flags = SYMBOL_INLINED;
		method_describe(method, chain->at[i].bci, &symbol);
		symbol_list_add(out, &symbol);
	}
}

static void find_scopes(const struct vm *vm, const struct nmethod *code, const struct frame *frame,
			struct scopes *out)
{
	struct debug_info info = debug_info_of(vm, code);
	u32 offset = frame->address - code->text.address;

	out->count = 0;
	if (frame->kind & HOTSPOT_FRAME_PARTIAL)
		return;
	if (!(frame->flags & FRAME_EXACT))
		scopes_ending_at(&info, offset, out);
	else if (code->describes_all_code)
		scopes_ending_at(&info, offset + 1, out);
	else
		scopes_ahead_of(&info, offset, out);
}

bool nmethods_symbolize(struct nmethods *nmethods, const struct frame *frame,
			struct symbol_list *out)
{
	struct nmethod *code = find_or_read(nmethods, frame->data, frame->identity);
	bool exact = frame->flags & FRAME_EXACT;
	struct symbol symbol = { .module = "HotSpot", .address = frame->address - !exact };
	size_t innermost = out->symbols.count;
	struct scopes chain;

	if (!code)
		return false;
	out->code_start = code->text.address;
	out->code_size = code->text.size;
	out->code = code->text.bytes;
	symbol.tier =
		code->blob.level && code->blob.level < C2_LEVEL ? TIER_BASELINE : TIER_OPTIMIZED;
	find_scopes(nmethods->vm, code, frame, &chain);
	add_inlined(nmethods, code, &chain, &symbol, out);
	method_describe(code->method, chain.count ? chain.at[0].bci : -1, &symbol);
	symbol_list_add(out, &symbol);
	if (exact && (frame->kind & ~HOTSPOT_FRAME_UNRULED) == HOTSPOT_COMPILED &&
	    nmethods->vm->inlines && !code->describes_all_code)
		out->symbols.items[innermost].flags |= SYMBOL_INLINING_UNSURE;
	return true;
}

static void destroy_code(void *code)
{
	nmethod_destroy(code);
}

void nmethods_init(struct nmethods *nmethods, struct methods *methods)
{
	*nmethods = (struct nmethods){ .vm = methods->vm,
				       .methods = methods,
				       .known = { .destroy = destroy_code, .limit = CACHE_BYTES } };
}
