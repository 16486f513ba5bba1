#include "runtime/v8/wasm_binary.h"

#include <xxhash.h>

#include "base/cursor.h"
#include "base/symbol.h"
#include "object/demangle.h"

#define PREAMBLE_SIZE 8
#define SECTIONS_LIMIT 1024
#define SECTION_SIZE_LIMIT (16 << 20)
#define FUNCTIONS_LIMIT 1000000 /* V8's own */
#define FINGERPRINT_REACH 4096

#define CUSTOM_SECTION 0
#define SECTION_NAME "\4name" /* with its length */
enum {
	MODULE_NAME,
	FUNCTION_NAMES
};

static char *copy_name(const u8 *bytes, size_t size)
{
	return xformat("%.*s", (int)MIN(size, SYMBOL_NAME_LIMIT), (const char *)bytes);
}

static void parse_functions(struct wasm_names *names, struct cursor list)
{
	u64 count = cursor_uleb(&list);

	for (u64 i = 0; i < count && i < FUNCTIONS_LIMIT; i++) {
		u64 function = cursor_uleb(&list), size = cursor_uleb(&list);
		const u8 *name = cursor_bytes(&list, size);

		if (!name)
			break;
		if (size && name[0])
			vec_push(&names->functions, { function, name - names->section, size });
	}
	vec_sort(&names->functions, compare_leading_u64);
}

/* The names of local variables may follow, and the copy may end among them. */
static void parse_section(struct wasm_names *names)
{
	struct cursor section = cursor_over(names->section, names->section_size);

	while (cursor_left(&section) && !names->functions.count) {
		u8 id = cursor_u8(&section);
		u64 size = cursor_uleb(&section);
		struct cursor part = cursor_slice(&section, MIN(size, cursor_left(&section)));

		if (id == FUNCTION_NAMES) {
			parse_functions(names, part);
		} else if (id == MODULE_NAME && !names->module) {
			size = cursor_uleb(&part);
			if (size && size <= cursor_left(&part))
				names->module = copy_name(cursor_bytes(&part, size), size);
		}
	}
}

/* Copies what follows the name of the name section. False if a read fails. */
static bool copy_section(struct wasm_names *names, struct reader *reader, u64 address, u64 size)
{
	const size_t name_size = strlen(SECTION_NAME);

	for (u64 at = PREAMBLE_SIZE, i = 0; at < size && i < SECTIONS_LIMIT; i++) {
		u8 bytes[16];
		struct cursor head = cursor_over(bytes, MIN(sizeof(bytes), size - at));
		const void *name;
		u64 length;
		u8 id;

		if (reader_read(reader, address + at, bytes, head.size))
			return false;
		id = cursor_u8(&head);
		length = cursor_uleb(&head);
		at += head.at;
		if (head.failed || length > size - at)
			break;
		name = cursor_bytes(&head, name_size);
		if (id == CUSTOM_SECTION && length > name_size && name &&
		    !memcmp(name, SECTION_NAME, name_size)) {
			names->section_size = MIN(length - name_size, SECTION_SIZE_LIMIT);
			names->section = reader_copy(reader, address + at + name_size,
						     names->section_size, SECTION_SIZE_LIMIT);
			return names->section;
		}
		at += length;
	}
	return true;
}

u64 wasm_fingerprint(struct reader *reader, u64 address, u64 size)
{
	size_t reach = MIN(size, FINGERPRINT_REACH);
	u8 ends[2 * FINGERPRINT_REACH];

	if (reader_read(reader, address, ends, reach) ||
	    reader_read(reader, address + size - reach, ends + reach, reach))
		return 0;
	return XXH3_64bits_withSeed(ends, 2 * reach, size) | 1;
}

bool wasm_names_read(struct wasm_names *out, struct reader *reader, u64 address, u64 size)
{
	struct wasm_names names = { 0 };

	if (!copy_section(&names, reader, address, size))
		return false;
	parse_section(&names);
	if (!names.module)
		names.module =
			xformat("wasm-%08llx", wasm_fingerprint(reader, address, size) >> 32);
	*out = names;
	return true;
}

void wasm_names_deinit(struct wasm_names *names)
{
	free(names->section);
	vec_free(&names->functions);
	free(names->module);
}

size_t wasm_names_memory(const struct wasm_names *names)
{
	return names->section_size + names->functions.capacity * sizeof(struct wasm_name);
}

char *wasm_function_name(const struct wasm_names *names, u32 function)
{
	const struct wasm_name *list = names->functions.items;
	size_t count = count_up_to(list, names->functions.count, sizeof(*list), function);
	char *name, *demangled;

	if (!count || list[count - 1].function != function)
		return xformat("wasm-function[%u]", function);
	name = copy_name(names->section + list[count - 1].offset, list[count - 1].size);
	/* Other names are kept whole, since a dot in them need not start a compiler's suffix. */
	if (!starts_with(name, "_Z") && !starts_with(name, "_R"))
		return name;
	demangled = demangle(name);
	free(name);
	return demangled;
}
