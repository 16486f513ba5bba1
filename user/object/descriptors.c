/* libelf and the lines remember a descriptor's number, so only the file behind it is exchanged. */
#include "object/descriptors.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "object/debug_file.h"
#include "object/internal.h"

static void put_behind(struct elf_file *file, int fd)
{
	if (file && file->fd >= 0)
		dup3(fd, file->fd, O_CLOEXEC);
}

static void put_root_behind(struct object *object, int fd)
{
	if (object->root_fd >= 0 && fd >= 0)
		dup3(fd, object->root_fd, O_CLOEXEC);
}

void object_close_files(struct object *object)
{
	AUTO_CLOSE int nothing = eventfd(0, EFD_CLOEXEC);

	put_behind(object->file, nothing);
	put_behind(object->debug, nothing);
	put_behind(object->shared_debug, nothing);
	put_root_behind(object, nothing);
}

/* Takes over `found`, which has the right build id or checksum, or is NULL. */
static void reopen_debug_file(struct object *object, struct elf_file **known,
			      struct elf_file *found)
{
	if (found && found->size == (*known)->size) {
		put_behind(*known, found->fd);
		elf_file_destroy(found);
		return;
	}
	object_trim(object);
	elf_file_destroy(*known);
	*known = found;
	object->asked_debuginfod = false;
}

static struct elf_file *find_debug_file(const struct object *object, int root_fd)
{
	return debug_file_find(object->file, object->path, root_fd);
}

static struct elf_file *find_shared_file(const struct object *object, int root_fd)
{
	return debug_file_find_shared(object->debug ?: object->file, root_fd);
}

void object_reopen_files(struct object *object, int fd, int root_fd)
{
	root_fd = MAX(root_fd, -1);
	put_behind(object->file, fd);
	put_root_behind(object, root_fd);
	if (object->debug)
		reopen_debug_file(object, &object->debug,
				  find_debug_file(object, root_fd) ?: find_debug_file(object, -1));
	if (object->shared_debug)
		reopen_debug_file(object, &object->shared_debug,
				  find_shared_file(object, root_fd)
					  ?: find_shared_file(object, -1));
}
