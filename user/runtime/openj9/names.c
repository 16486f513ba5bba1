#include "runtime/openj9/names.h"

#include "base/cursor.h"
#include "runtime/common/jvm.h"

#define LINE_TABLE_LIMIT (1 << 19)
#define MAPS_LIMIT (4 << 20)
#define INLINE_LIMIT 256
#define HOTNESS_WARM 2 /* TR_Hotness, in OMR's CompilationTypes.hpp */
#define NO_INDEX (-1)

struct rom_method {
	u64 address, class; /* a J9ROMMethod and its J9ROMClass */
	u64 modifiers, extended;
	u64 sections; /* the optional ones that follow the bytecodes and the extended modifiers */
};

/* Follows a self-relative pointer. */
static u64 follow(const struct j9 *vm, u64 address)
{
	s32 distance = address ? (s32)reader_u32(vm->reader, address) : 0;

	return distance ? address + distance : 0;
}

static char *read_text(const struct j9 *vm, u64 address)
{
	size_t size = address ? MIN(reader_u16(vm->reader, address), SYMBOL_NAME_LIMIT) : 0;

	return size ? reader_copy(vm->reader, address + sizeof(u16), size, SYMBOL_NAME_LIMIT)
		    : NULL;
}

static bool has(const struct j9 *vm, u64 flags, const char *name)
{
	return flags & j9_constant(vm, name);
}

static u64 class_of(const struct j9 *vm, u64 method)
{
	u64 pool = reader_u64(vm->reader, method + vm->tables.at.method_pool) & ~OPENJ9_POOL_TAGS;

	return reader_u64(vm->reader, pool + vm->tables.at.pool_class);
}

static struct rom_method read_rom_method(const struct j9 *vm, u64 method)
{
	const struct openj9_offsets *at = &vm->tables.at;
	u64 bytecodes = reader_u64(vm->reader, method + at->method_bytecodes);
	struct rom_method rom = {
		.address = bytecodes - vm->tables.rom_method_size,
		.class = reader_u64(vm->reader, class_of(vm, method) + at->class_rom),
	};
	u64 size = reader_u16(vm->reader, rom.address + at->rom_size_low) |
		   reader_u8(vm->reader, rom.address + at->rom_size_high) << 16;

	rom.modifiers = reader_u32(vm->reader, rom.address + at->rom_modifiers);
	rom.sections = bytecodes + roundup(size, 4);
	if (has(vm, rom.modifiers, "J9AccMethodHasExtendedModifiers")) {
		rom.extended = reader_u32(vm->reader, rom.sections);
		rom.sections += sizeof(u32);
	}
	return rom;
}

/* Skips the sections before it (util/mthutil.c). */
static u64 find_debug_info(const struct j9 *vm, const struct rom_method *rom)
{
	int annotations = has(vm, rom->modifiers, "J9AccMethodHasMethodAnnotations") +
			  has(vm, rom->modifiers, "J9AccMethodHasParameterAnnotations") +
			  has(vm, rom->modifiers, "J9AccMethodHasDefaultAnnotation") +
			  has(vm, rom->extended, "CFR_METHOD_EXT_HAS_METHOD_TYPE_ANNOTATIONS") +
			  has(vm, rom->extended, "CFR_METHOD_EXT_HAS_CODE_TYPE_ANNOTATIONS");
	u64 at = rom->sections;

	if (!has(vm, rom->modifiers, "J9AccMethodHasDebugInfo"))
		return 0;
	if (has(vm, rom->modifiers, "J9AccMethodHasGenericSignature"))
		at += sizeof(u32);
	if (has(vm, rom->modifiers, "J9AccMethodHasExceptionInfo"))
		at += j9_size(vm, "J9ExceptionInfo") +
		      j9_field(vm, at, "J9ExceptionInfo", "catchCount", 2) *
			      j9_size(vm, "J9ExceptionHandler") +
		      j9_field(vm, at, "J9ExceptionInfo", "throwCount", 2) * sizeof(u32);
	while (annotations--)
		at += sizeof(u32) + roundup((u64)reader_u32(vm->reader, at), 4);
	return reader_u32(vm->reader, at) & 1 ? at : follow(vm, at);
}

static s32 signed_bits(u32 value, int bits)
{
	return (s32)(value << (32 - bits)) >> (32 - bits);
}

/* Each entry moves the bytecode index and the line, in 1, 2, 3 or 5 bytes (util/optinfo.c). */
static u32 search_lines(struct cursor *table, u32 index)
{
	u32 position = 0, line = 0;

	while (cursor_left(table)) {
		u32 bits = cursor_u8(table);
		s32 step;

		if (bits < 0x80) {
			position += bits >> 2;
			step = (s32)(bits & 3);
		} else if (bits < 0xc0) {
			bits = bits << 8 | cursor_u8(table);
			position += bits >> 9 & 0x1f;
			step = signed_bits(bits, 9);
		} else if (bits < 0xe0) {
			bits = bits << 16 | cursor_u16(table);
			position += bits >> 14 & 0x7f;
			step = signed_bits(bits, 14);
		} else {
			position += cursor_u16(table);
			step = signed_bits(bits << 16 | cursor_u16(table), 17);
		}
		if (position > index || table->failed)
			break;
		line += step;
	}
	return line;
}

static u32 find_line(const struct j9 *vm, const struct rom_method *rom, u32 index)
{
	u64 info = find_debug_info(vm, rom), start = info + j9_size(vm, "J9MethodDebugInfo");
	u32 counts = j9_field(vm, info, "J9MethodDebugInfo", "lineNumberCount", 4);
	/* The table's size in bytes shares a word with its count, if both are small. */
	size_t size =
		MIN(counts & 1 ? reader_u32(vm->reader, start) : counts >> 16, LINE_TABLE_LIMIT);
	AUTO_FREE u8 *bytes =
		reader_copy(vm->reader, start + (counts & 1) * sizeof(u32), size, LINE_TABLE_LIMIT);
	struct cursor table = cursor_over(bytes, size);

	return bytes ? search_lines(&table, index) : 0;
}

/* It is the first of a class's optional parts. */
static char *read_source_file(const struct j9 *vm, u64 class)
{
	if (!has(vm, j9_field(vm, class, "J9ROMClass", "optionalFlags", 4),
		 "J9_ROMCLASS_OPTINFO_SOURCE_FILE_NAME"))
		return NULL;
	return read_text(
		vm, follow(vm, follow(vm, j9_address(vm, class, "J9ROMClass", "optionalInfo"))));
}

static bool is_hidden(const struct j9 *vm, const struct rom_method *rom)
{
	u64 class = j9_field(vm, rom->class, "J9ROMClass", "extraModifiers", 4);

	return has(vm, rom->modifiers, "J9AccMethodFrameIteratorSkip") ||
	       has(vm, rom->extended, "CFR_METHOD_EXT_JVMTIMOUNTTRANSITION_ANNOTATION") ||
	       has(vm, class, "J9AccClassAnonClass") || has(vm, class, "J9AccClassHidden");
}

static bool add_method(const struct j9 *vm, u64 method, s64 index, struct symbol symbol,
		       struct symbol_list *out)
{
	AUTO_FREE char *class = NULL, *own = NULL, *file = NULL, *name = NULL;
	struct rom_method rom;

	vm->reader->failed = false;
	rom = read_rom_method(vm, method);
	class = read_text(vm, follow(vm, rom.class + vm->tables.at.rom_class_name));
	own = read_text(vm,
			follow(vm, j9_address(vm, rom.address, "J9ROMMethod", "nameAndSignature")));
	symbol.flags |= is_hidden(vm, &rom) ? SYMBOL_HIDDEN : 0;
	if (!class || !own || vm->reader->failed)
		return false;
	jvm_tidy_class_name(class);
	symbol.name = name = xformat("%s.%s", class, own);
	symbol.file = file = read_source_file(vm, rom.class);
	symbol.module = "OpenJ9";
	symbol.language = LANGUAGE_JAVA;
	symbol.line = index == NO_INDEX ? 0 : find_line(vm, &rom, index);
	symbol.first_line = find_line(vm, &rom, 0);
	/* A method whose debug information cannot be read still has its name. */
	if (vm->reader->failed)
		symbol.line = symbol.first_line = 0;
	symbol_list_add(out, &symbol);
	return true;
}

/* As openj9_fingerprint_class(), for a walk that did not yet know the loader to last. */
static u32 class_fingerprint(const struct j9 *vm, u64 class)
{
	const struct openj9_offsets *at = &vm->tables.at;
	u64 name = follow(vm, reader_u64(vm->reader, class + at->class_rom) + at->rom_class_name);
	u64 tail[OPENJ9_NAME_TAIL / 8] = { 0 };

	name += sizeof(u16) + reader_u16(vm->reader, name);
	reader_read(vm->reader, name - sizeof(tail), tail, sizeof(tail));
	return openj9_class_fingerprint(tail);
}

bool j9_name_interpreted(const struct j9 *vm, const struct frame *frame, struct symbol_list *out)
{
	READER_CACHE_PAGES(vm->reader);
	u64 bytecodes = reader_u64(vm->reader, frame->address + vm->tables.at.method_bytecodes);

	if (frame->identity != openj9_mix(0, bytecodes) &&
	    frame->identity !=
		    openj9_mix(class_fingerprint(vm, class_of(vm, frame->address)), bytecodes))
		return false;
	return add_method(vm, frame->address, (s64)frame->data - 1,
			  (struct symbol){ .tier = TIER_INTERPRETED }, out);
}

/* A TR_ByteCodeInfo has two flags, the index of the inlined call, and the bytecode's. */
#define POSITION_IS_ALONE(position) ((position)&1)
#define POSITION_CALL(position) signed_bits((position) >> 2, 13)
#define POSITION_INDEX(position) ((position) >> 15)

/* Skips the registers and slots of a map (GET_NEXT_STACK_MAP, in MethodMetaData.h). */
static void skip_liveness(struct cursor *maps, u64 map_bytes, bool has_inner_pointers)
{
	cursor_bytes(maps, sizeof(u32));
	if (cursor_u32(maps) >> 31 && has_inner_pointers)
		cursor_bytes(maps, cursor_u8(maps));
	cursor_bytes(maps, map_bytes - 1);
	if (cursor_u8(maps) & 0x80)
		cursor_bytes(maps, map_bytes);
}

/* The position in the last map that starts at or before `offset`. */
static bool find_position(const struct j9 *vm, u64 body, u64 offset, u32 *position)
{
	u64 atlas = j9_pointer(vm, body, "J9JITExceptionTable", "gcStackAtlas");
	u64 map_bytes = j9_field(vm, atlas, "J9JITStackAtlas", "numberOfMapBytes", 2);
	u64 count = j9_field(vm, atlas, "J9JITStackAtlas", "numberOfMaps", 2);
	bool inner = j9_pointer(vm, atlas, "J9JITStackAtlas", "internalPointerMap");
	bool wide = has(vm, j9_pointer(vm, body, "J9JITExceptionTable", "flags"),
			"JIT_METADATA_GC_MAP_32_BIT_OFFSETS");
	u64 start = atlas + j9_size(vm, "J9JITStackAtlas") + map_bytes;
	size_t size = body + j9_field(vm, body, "J9JITExceptionTable", "size", 4) - start;
	AUTO_FREE u8 *bytes = reader_copy(vm->reader, start, size, MAPS_LIMIT);
	struct cursor maps = cursor_over(bytes, size);
	bool found = false;

	if (!bytes)
		return false;
	while (count-- && cursor_uint(&maps, wide ? 4 : 2) <= offset && !maps.failed) {
		*position = cursor_u32(&maps);
		found = true;
		if (!POSITION_IS_ALONE(*position))
			skip_liveness(&maps, map_bytes, inner);
	}
	return found;
}

/* Adds the methods that are inlined at `position`, and returns the outer one's bytecode index. */
static s64 add_inlined(const struct j9 *vm, u64 body, u32 position, struct symbol symbol,
		       struct symbol_list *out)
{
	u64 atlas = j9_pointer(vm, body, "J9JITExceptionTable", "gcStackAtlas");
	u64 calls = j9_pointer(vm, body, "J9JITExceptionTable", "inlinedCalls");
	u64 stride = j9_size(vm, "TR_InlinedCallSite") +
		     j9_field(vm, atlas, "J9JITStackAtlas", "numberOfMapBytes", 2);

	symbol.flags = SYMBOL_INLINED;
	for (int depth = 0; POSITION_CALL(position) >= 0; depth++) {
		u64 call = calls + POSITION_CALL(position) * stride;
		u64 method = j9_pointer(vm, call, "TR_InlinedCallSite", "_methodInfo");

		if (!calls || depth == INLINE_LIMIT || vm->reader->failed)
			return NO_INDEX;
		if (method & 1 || !add_method(vm, method, POSITION_INDEX(position), symbol, out))
			symbol_list_add_stale(out);
		/* The class of an inlined method may be gone while the code lives on. */
		vm->reader->failed = false;
		position = j9_field(vm, call, "TR_InlinedCallSite", "_byteCodeInfo", 4);
	}
	return POSITION_INDEX(position);
}

bool j9_name_compiled(const struct j9 *vm, const struct frame *frame, struct symbol_list *out)
{
	READER_CACHE_PAGES(vm->reader);
	const struct openj9_offsets *at = &vm->tables.at;
	u64 body = frame->data, method = reader_u64(vm->reader, body + at->body_method);
	u64 start = reader_u64(vm->reader, body + at->body_start);
	u64 end = reader_u64(vm->reader, body + at->body_end);
	u64 warm_end = reader_u64(vm->reader, body + at->body_warm_end);
	bool warm = j9_field(vm, body, "J9JITExceptionTable", "hotness", 4) >= HOTNESS_WARM;
	struct symbol symbol = { .address = frame_instruction(frame),
				 .tier = warm ? TIER_OPTIMIZED : TIER_BASELINE };
	s64 index = NO_INDEX;
	u32 position;

	if (frame->identity != openj9_body_identity(0, method, start, end) &&
	    frame->identity != openj9_body_identity(class_fingerprint(vm, class_of(vm, method)),
						    method, start, end))
		return false;
	if (find_position(vm, body, symbol.address - start, &position))
		index = add_inlined(vm, body, position, symbol, out);
	out->code_start = symbol.address < warm_end
				  ? start
				  : reader_u64(vm->reader, body + at->body_cold_start);
	out->code_size = (symbol.address < warm_end ? warm_end : end) - out->code_start;
	if (add_method(vm, method, index, symbol, out))
		return true;
	symbol_list_clear(out);
	return false;
}
