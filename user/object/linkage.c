#include "object/linkage.h"

#include <xxhash.h>

#include "object/internal.h"

#define ENTRY_LIMIT 1024
#define NAME_LIMIT 256

static u64 hash_name(const char *path)
{
	const char *name = basename(path);

	return XXH3_64bits(name, strlen(name));
}

static u64 hash_name_at(const struct elf_file *file, u64 address)
{
	char name[NAME_LIMIT] = "";
	u64 offset = 0, size = MIN(elf_file_locate(file, address, &offset), sizeof(name) - 1);

	elf_file_read(file, offset, name, size);
	return hash_name(name);
}

void object_read_linkage(struct object *object, struct linkage *out)
{
	const struct elf_file *file = object->file;
	const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	u64 strings = elf_file_dynamic(file, DT_STRTAB);
	AUTO_BLOB struct blob entries = { 0 };
	bool has_name = false;
	const Elf64_Dyn *entry;
	struct cursor c;

	*out = (struct linkage){ file->header.e_type == ET_EXEC, hash_name(object->path), { 0 } };
	if (segment)
		entries = elf_file_load(file, segment->p_offset,
					MIN(segment->p_filesz, ENTRY_LIMIT * sizeof(*entry)));
	c = blob_cursor(&entries);
	while ((entry = cursor_bytes(&c, sizeof(*entry))) && entry->d_tag != DT_NULL) {
		if (entry->d_tag == DT_NEEDED)
			vec_push(&out->needs, hash_name_at(file, strings + entry->d_un.d_val));
		if (entry->d_tag == DT_SONAME)
			out->name = hash_name_at(file, strings + entry->d_un.d_val);
		has_name |= entry->d_tag == DT_SONAME;
		out->is_program |= entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_PIE;
	}
	/* Older linkers set no flag. A library, such as libc, may have an interpreter too. */
	out->is_program |= !has_name && elf_file_segment(file, PT_INTERP);
}

bool linkage_needs(const struct linkage *linkage, const char *name)
{
	vec_for_each(need, &linkage->needs) {
		if (*need == hash_name(name))
			return true;
	}
	return false;
}

void linkage_deinit(struct linkage *linkage)
{
	vec_free(&linkage->needs);
}
