#include "runtime/hotspot/blob.h"

#include <stdint.h>

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 16384
#define MAX_BLOCKS (1 << 20)
#define SMALLEST_BLOCK 128

static u64 header_field(const struct vm *vm, const struct blob *blob, u64 offset, size_t size)
{
	return uint_at(blob->header, sizeof(blob->header), vm->tables.blob.block_size + offset,
		       size);
}

u64 blob_field(const struct vm *vm, const struct blob *blob, const char *names, size_t size)
{
	u64 offset;

	return vmstructs_find(&vm->structs, names, &offset) ? header_field(vm, blob, offset, size)
							    : 0;
}

u32 blob_place(const struct vm *vm, const struct blob *blob, const char *address_names,
	       const char *offset_names, size_t offset_size, u32 base)
{
	if (vm_has(vm, address_names))
		return MIN(blob_field(vm, blob, address_names, 8) - blob->address, UINT32_MAX);
	return base + blob_field(vm, blob, offset_names, offset_size);
}

static bool read_block(const struct vm *vm, u64 address, struct blob *out)
{
	u64 block = address - vm->tables.blob.block_size;

	*out = (struct blob){ .address = address };
	return !reader_read(vm->reader, block, out->header, sizeof(out->header)) ||
	       !reader_read(vm->reader, block, out->header, SMALLEST_BLOCK);
}

static u64 block_bytes(const struct vm *vm, const struct blob *blob)
{
	u64 length_at = vm_constant(vm, "HeapBlock::Header::_length");

	return uint_at(blob->header, sizeof(blob->header), length_at, 4)
	       << vm->tables.blob.segment_shift;
}

static bool parse_block(const struct vm *vm, struct blob *blob)
{
	const struct hotspot_blob_offsets *at = &vm->tables.blob;

	if (blob->header[at->block_used] != 1)
		return false;
	blob->is_nmethod = header_field(vm, blob, at->header_size, 2) == at->nmethod_size;
	blob->frame_words = header_field(vm, blob, at->frame_words, 4);
	blob->level = blob->is_nmethod ? header_field(vm, blob, at->level, 1) : 0;
	blob->identity = blob->is_nmethod
				 ? header_field(vm, blob, at->compile_id, 4)
				 : hotspot_stub_identity(header_field(vm, blob, at->name, 8),
							 blob->frame_words);
	blob->code_start =
		blob_place(vm, blob, "CodeBlob::_code_begin", "CodeBlob::_code_offset", 4, 0);
	blob->code_end =
		blob_place(vm, blob, "CodeBlob::_code_end", "CodeBlob::_data_offset", 4, 0);
	/* The VM gives back what the interpreter and the stubs leave of their blobs. */
	blob->code_end = MIN(blob->code_end, block_bytes(vm, blob) - at->block_size);
	return blob->code_start < blob->code_end && blob->code_end < BLOB_SIZE_LIMIT;
}

bool blob_read(const struct vm *vm, u64 address, struct blob *out)
{
	return read_block(vm, address, out) && parse_block(vm, out);
}

bool blob_is_alive(const struct vm *vm, const struct blob *blob)
{
	struct blob now;

	return blob_read(vm, blob->address, &now) && now.identity == blob->identity;
}

bool blob_find(const struct vm *vm, u64 pc, struct blob *out)
{
	const struct hotspot_blob_offsets *at = &vm->tables.blob;
	size_t heap = 0;
	u64 segment;

	while (heap < vm->heap_count && (pc < vm->heaps[heap].start || pc >= vm->heaps[heap].end))
		heap++;
	if (heap == vm->heap_count)
		return false;
	segment = (pc - vm->heaps[heap].start) >> at->segment_shift;
	for (int i = 0; i < MAX_SEGMENT_HOPS; i++) {
		u8 hop;

		if (reader_read(vm->reader, vm->tables.heaps[heap].segment_map + segment, &hop,
				1) ||
		    hop == FREE_SEGMENT || hop > segment)
			return false;
		if (!hop)
			return blob_read(vm,
					 vm->heaps[heap].start + (segment << at->segment_shift) +
						 at->block_size,
					 out);
		segment -= hop;
	}
	return false;
}

void blob_each(const struct vm *vm, void (*visit)(void *arg, const struct blob *blob), void *arg)
{
	const struct hotspot_blob_offsets *at = &vm->tables.blob;
	struct blob blob;

	for (const struct code_heap *heap = vm->heaps; heap < vm->heaps + vm->heap_count; heap++) {
		u64 block = heap->start;

		for (int i = 0; i < MAX_BLOCKS && block < heap->end; i++) {
			u64 size;

			if (!read_block(vm, block + at->block_size, &blob))
				break;
			size = block_bytes(vm, &blob);
			if (!size)
				break;
			if (parse_block(vm, &blob))
				visit(arg, &blob);
			block += size;
		}
	}
}

void blob_name(const struct vm *vm, const struct blob *blob, char name[BLOB_NAME_SIZE])
{
	reader_string(vm->reader, header_field(vm, blob, vm->tables.blob.name, 8), name,
		      BLOB_NAME_SIZE);
}

u8 *blob_bytes(const struct vm *vm, const struct blob *blob)
{
	return reader_copy(vm->reader, blob->address, blob->code_end, BLOB_SIZE_LIMIT);
}
