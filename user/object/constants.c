#include "object/constants.h"

#include "object/internal.h"

#define PIECE_SIZE (256 << 10)
#define OVERLAP 256 /* no text is longer */

static u32 search_range(const struct elf_file *file, u64 offset, u64 size, const char *const *texts,
			size_t count)
{
	AUTO_FREE u8 *piece = xcalloc(1, PIECE_SIZE + OVERLAP);
	u32 found = 0;

	size = MIN(size, SECTION_SIZE_LIMIT);
	for (u64 at = 0; at < size; at += PIECE_SIZE) {
		size_t length = MIN(size - at, PIECE_SIZE + OVERLAP);

		if (!elf_file_read(file, offset + at, piece, length))
			break;
		for (size_t i = 0; i < count; i++)
			found |= (u32) !!memmem(piece, length, texts[i], strlen(texts[i])) << i;
	}
	return found;
}

u32 object_find_texts(struct object *object, const char *const *texts, size_t count)
{
	const struct elf_file *file = object->file;
	const Elf64_Shdr *section = elf_file_section(file, ".rodata");
	u64 left = SECTION_SIZE_LIMIT;
	u32 found = 0;

	if (section)
		return search_range(file, section->sh_offset, section->sh_size, texts, count);
	vec_for_each(segment, &file->segments) {
		u64 size = MIN(segment->p_filesz, left);

		if (segment->p_type != PT_LOAD || segment->p_flags & PF_W || !size)
			continue;
		found |= search_range(file, segment->p_offset, size, texts, count);
		left -= size;
	}
	return found;
}

bool object_has_section(const struct object *object, const char *name)
{
	return elf_file_section(object->file, name);
}

bool object_section_holds(const struct object *object, const char *name, u64 address)
{
	const Elf64_Shdr *section = elf_file_section(object->file, name);

	return section && address - section->sh_addr < section->sh_size;
}

char *object_copy_text(const struct object *object, u64 address, size_t limit)
{
	u64 offset = 0, size = elf_file_locate(object->file, address, &offset);
	AUTO_BLOB struct blob text = elf_file_load(object->file, offset, MIN(size, limit));

	return text.size && *text.data ? (char *)TAKE(text.data) : NULL;
}
