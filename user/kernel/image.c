#include "kernel/image.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "os/files.h"

#define LINKED_SIZE_LIMIT (256 << 20)

__asm__(".pushsection .rodata\n"
	".balign 8\n"
	"unspool_image: .incbin \"unspool.bpf.o\"\n"
	"unspool_image_end:\n"
	".popsection");

extern const char unspool_image[] __attribute__((visibility("hidden")));
extern const char unspool_image_end[] __attribute__((visibility("hidden")));

/* libbpf 1.1's linker takes only paths, so all three objects are memfds. */
static int add_object(struct bpf_linker *linker, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("unspool-object", MFD_CLOEXEC);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);

	return file_write_all(fd, bytes, size) ?: bpf_linker__add_file(linker, path, NULL);
}

static int link_script(const void *script, size_t script_size, char **bytes, size_t *size)
{
	AUTO_CLOSE int fd = memfd_create("unspool-linked", MFD_CLOEXEC);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
	struct bpf_linker *linker = bpf_linker__new(path, NULL);
	int err;

	if (!linker)
		return -errno;
	err = add_object(linker, unspool_image, unspool_image_end - unspool_image);
	err = err ?: add_object(linker, script, script_size);
	err = err ?: bpf_linker__finalize(linker);
	bpf_linker__free(linker);
	return err ?: file_read_all(fd, LINKED_SIZE_LIMIT, bytes, size);
}

int image_open(const void *script, size_t script_size, struct bpf_object **out, char **bytes)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "unspool");
	size_t size = unspool_image_end - unspool_image;
	int err = script ? link_script(script, script_size, bytes, &size) : 0;

	if (err)
		return err;
	*out = bpf_object__open_mem(script ? *bytes : unspool_image, size, &options);
	return *out ? 0 : -errno;
}
