/* An object's life, and its bytes. */
#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <unistd.h>

#include "object/debug_file.h"
#include "object/dwarf_image.h"
#include "object/internal.h"
#include "object/lines.h"

static struct object *create(struct elf_file *file, const char *path)
{
	struct object *object = xcalloc(1, sizeof(*object));

	object->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	object->file = file;
	object->root_fd = -1;
	object->path = xdup_string(path);
	return object;
}

static void find_debug_files(struct object *object, int root_fd)
{
	if (!object->debug && !dwarf_part_section(object->file, PART_INFO, ""))
		object->debug = debug_file_find(object->file, object->path, root_fd);
	if (!object->shared_debug)
		object->shared_debug =
			debug_file_find_shared(object->debug ?: object->file, root_fd);
}

int object_open(int fd, const char *path, int root_fd, struct object **out)
{
	struct elf_file *file;
	int err = elf_file_open(fd, &file);

	if (err)
		return err;
	*out = create(file, path);
	/* Now, since the target's root may be gone by the time that names are wanted. */
	if (root_fd >= 0)
		find_debug_files(*out, root_fd);
	find_debug_files(*out, -1);
	if (root_fd >= 0 && lines_may_be_split((*out)->debug ?: file))
		(*out)->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	return 0;
}

int object_open_memory(const void *image, size_t size, const char *name, struct object **out)
{
	struct elf_file *file;
	int err = elf_file_open_image(xdup(image, size), size, &file);

	if (err)
		return err;
	*out = create(file, name);
	return 0;
}

void object_destroy(struct object *object)
{
	if (!object)
		return;
	object_trim(object);
	elf_file_destroy(object->shared_debug);
	elf_file_destroy(object->debug);
	elf_file_destroy(object->file);
	cleanup_close(&object->root_fd);
	free(object->path);
	free(object);
}

struct elf_file *object_mini_file(struct object *object)
{
	if (!object->tried_mini)
		object->mini = debug_file_unpack(object->file);
	object->tried_mini = true;
	return object->mini;
}

void object_lock(struct object *object)
{
	pthread_mutex_lock(&object->lock);
}

bool object_try_lock(struct object *object)
{
	return pthread_mutex_trylock(&object->lock) == 0;
}

void object_unlock(struct object *object)
{
	pthread_mutex_unlock(&object->lock);
}

const char *object_path(const struct object *object)
{
	return object->path;
}

int object_fd(const struct object *object)
{
	return object->file->fd;
}

const char *object_build_id(struct object *object)
{
	return object->file->build_id;
}

struct Elf *object_elf(struct object *object)
{
	if (!object->file->libelf)
		object->file->libelf = elf_file_begin(object->file);
	return object->file->libelf;
}

void object_each_dynamic_string(struct object *object, s64 tag,
				void (*visit)(void *arg, const char *text), void *arg)
{
	elf_file_each_dynamic_string(object->file, tag, visit, arg);
}

static bool find_offset(const struct elf_file *file, u64 offset, u32 flags, u64 *address)
{
	vec_for_each(segment, &file->segments) {
		/* A mapping starts at a page, which may be before its segment. */
		u64 slack = segment->p_offset % getpagesize();

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    offset - (segment->p_offset - slack) < segment->p_filesz + slack) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return true;
		}
	}
	return false;
}

bool object_offset_to_address(struct object *object, u64 offset, u64 *address)
{
	return find_offset(object->file, offset, PF_X, address) ||
	       find_offset(object->file, offset, 0, address);
}

bool object_address_to_offset(struct object *object, u64 address, u64 *offset)
{
	return elf_file_locate(object->file, address, offset) > 0;
}

int object_read(struct object *object, u64 address, void *out, size_t size)
{
	return elf_file_read_at(object->file, address, out, size) ? 0 : -EFAULT;
}

bool object_segment(const struct object *object, u32 index, struct object_segment *out)
{
	vec_for_each(segment, &object->file->segments) {
		if (segment->p_type != PT_LOAD || index--)
			continue;
		*out = (struct object_segment){ segment->p_vaddr, segment->p_offset,
						segment->p_filesz, segment->p_flags & PF_X };
		return true;
	}
	return false;
}

void object_code_bounds(const struct object *object, u64 *start, u64 *end)
{
	const struct elf_file *file = object->file;

	*start = file->code.count ? file->code.items[0].start : 0;
	*end = file->code.count ? file->code.items[file->code.count - 1].end : 0;
}

bool object_has_text(const struct object *object)
{
	return elf_file_section(object->file, ".text");
}
