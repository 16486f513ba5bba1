#include "object/debug_file.h"

#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#include "object/debuginfod.h"
#include "os/files.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define CHECKSUM_SIZE_LIMIT (1ULL << 30)
#define UNPACKED_SIZE_LIMIT (64U << 20)
#define XZ_MEMORY_LIMIT (128U << 20)

/* What makes a candidate the right file: the build id, or the CRC where there is none. */
struct wanted {
	const char *build_id;
	u32 crc;
};

static bool has_crc(const struct elf_file *file, u32 wanted)
{
	u8 chunk[16384];
	uLong crc = 0;

	if (file->size > CHECKSUM_SIZE_LIMIT)
		return false;
	for (u64 at = 0; at < file->size; at += sizeof(chunk)) {
		size_t size = MIN(sizeof(chunk), file->size - at);

		if (!elf_file_read(file, at, chunk, size))
			return false;
		crc = crc32(crc, chunk, size);
	}
	return crc == wanted;
}

static struct elf_file *accept_file(int fd, const struct wanted *wanted)
{
	AUTO(elf_file) struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) || strcmp(file->build_id, wanted->build_id) != 0)
		return NULL;
	return *wanted->build_id || has_crc(file, wanted->crc) ? TAKE(file) : NULL;
}

static struct elf_file *find_by_build_id(const char *id, int root_fd)
{
	AUTO_FREE char *path = NULL;

	if (!*id)
		return NULL;
	path = xformat(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	return accept_file(file_open_in_root(root_fd, path), &(struct wanted){ .build_id = id });
}

static struct blob load_link(const struct elf_file *file, const char *name)
{
	const Elf64_Shdr *link = elf_file_section(file, name);

	if (!link)
		return (struct blob){ 0 };
	return elf_file_load(file, link->sh_offset, MIN(link->sh_size, PATH_MAX));
}

static struct elf_file *find_by_link(const struct elf_file *file, const char *path, int root_fd)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };
	AUTO_BLOB struct blob link = load_link(file, ".gnu_debuglink");
	struct cursor c = blob_cursor(&link);
	const char *name = cursor_string(&c), *slash = strrchr(path, '/');
	struct wanted wanted = { .build_id = file->build_id };
	struct elf_file *found = NULL;

	cursor_seek(&c, roundup(c.at, 4));
	wanted.crc = cursor_u32(&c);
	if (c.failed || strchr(name, '/'))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(places) && !found; i++) {
		AUTO_FREE char *candidate =
			xformat("%s%.*s%s%s", places[i].before, slash ? (int)(slash - path) + 1 : 0,
				path, places[i].after, name);

		/* A link may give the object's own name, and the object has the right id. */
		if (strcmp(candidate, path) != 0)
			found = accept_file(file_open_in_root(root_fd, candidate), &wanted);
	}
	return found;
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path, int root_fd)
{
	return find_by_build_id(file->build_id, root_fd) ?: find_by_link(file, path, root_fd);
}

struct elf_file *debug_file_download(const char *build_id)
{
	return accept_file(debuginfod_open(build_id), &(struct wanted){ .build_id = build_id });
}

/* What a file says of the one in which dwz has put the DWARF that several have in common. */
struct shared_link {
	struct blob bytes;
	const char *path; /* "" in the shared file itself */
	char id[2 * BUILD_ID_LIMIT + 1];
};

/* DWARF 5 has a section for it, with a checksum. GNU's older one has a build id. */
static struct shared_link read_shared_link(const struct elf_file *file)
{
	bool is_standard = elf_file_section(file, ".debug_sup");
	struct shared_link link = {
		load_link(file, is_standard ? ".debug_sup" : ".gnu_debugaltlink"), "", ""
	};
	struct cursor c = blob_cursor(&link.bytes);

	cursor_bytes(&c, is_standard ? 3 : 0); /* its version, and which of the two files this is */
	link.path = cursor_string(&c);
	if (is_standard)
		cursor_uleb(&c); /* the size of the checksum */
	if (cursor_left(&c))
		build_id_format(c.data + c.at, cursor_left(&c), link.id);
	return link;
}

char *debug_file_shared_name(const struct elf_file *file)
{
	CLEANUP(cleanup_free) struct shared_link link = read_shared_link(file);

	return *link.path ? xdup_string(link.path) : NULL;
}

static struct elf_file *open_elf(int root_fd, const char *path)
{
	struct elf_file *file = NULL;
	int fd = file_open_in_root(root_fd, path);

	return fd < 0 || elf_file_open(fd, &file) ? NULL : file;
}

static struct elf_file *open_shared(int root_fd, const char *path, const char *id)
{
	AUTO(elf_file) struct elf_file *file = path ? open_elf(root_fd, path) : NULL;
	CLEANUP(cleanup_free) struct shared_link own = { 0 };

	if (!file)
		return NULL;
	own = read_shared_link(file);
	return !strcmp(file->build_id, id) || (!*own.path && !strcmp(own.id, id)) ? TAKE(file)
										  : NULL;
}

/* `name` as it is meant by a file at `path`. The caller frees it. */
static char *path_beside(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');

	return xformat("%.*s%s", slash && *name != '/' ? (int)(slash - path) + 1 : 0, path, name);
}

/* A debug file is often reached through a symbolic link, and its own links count from the end. */
static char *path_from_real_place(const struct elf_file *file, const char *name)
{
	AUTO_FREE char *link = xformat("/proc/self/fd/%d", file->fd);
	char path[PATH_MAX] = "";

	return readlink(link, path, sizeof(path) - 1) > 0 ? path_beside(path, name) : NULL;
}

struct elf_file *debug_file_find_shared(const struct elf_file *file, int root_fd)
{
	CLEANUP(cleanup_free) struct shared_link link = read_shared_link(file);
	AUTO_FREE char *given = NULL, *usual = NULL;
	const char *inside = strstr(link.path, "/.dwz/");

	if (!*link.id || !*link.path)
		return NULL;
	given = path_from_real_place(file, link.path);
	/* Debian's links are absolute and Fedora's relative, but both lead into this folder. */
	if (inside)
		usual = xformat(DEBUG_FOLDER "%s", inside);
	return find_by_build_id(link.id, root_fd)	  ?:
	       open_shared(root_fd, usual, link.id) ?: open_shared(root_fd, given, link.id);
}

struct elf_file *debug_file_download_shared(const struct elf_file *file)
{
	CLEANUP(cleanup_free) struct shared_link link = read_shared_link(file);

	return debug_file_download(link.id);
}

struct elf_file *debug_file_find_package(const char *path, int root_fd)
{
	AUTO_FREE char *beside = xformat("%s.dwp", path);
	AUTO_FREE char *installed = xformat(DEBUG_FOLDER "%s", beside);
	struct elf_file *found = NULL;

	if (root_fd >= 0)
		found = open_elf(root_fd, beside) ?: open_elf(root_fd, installed);
	return found ?: open_elf(-1, beside) ?: open_elf(-1, installed);
}

void debug_file_find_split(const char *path, int root_fd, const char *build_folder,
			   const char *name, bool (*take)(void *arg, const struct elf_file *file),
			   void *arg)
{
	AUTO_FREE char *as_built =
		*name == '/' ? xdup_string(name) : xformat("%s/%s", build_folder, name);
	const char *places[] = { as_built, name, basename(name) };

	for (size_t i = root_fd < 0 ? ARRAY_SIZE(places) : 0; i < 2 * ARRAY_SIZE(places); i++) {
		AUTO_FREE char *place = path_beside(path, places[i % ARRAY_SIZE(places)]);
		AUTO(elf_file)
		struct elf_file *file = open_elf(i < ARRAY_SIZE(places) ? root_fd : -1, place);

		if (file && take(arg, file))
			return;
	}
}

struct elf_file *debug_file_unpack(const struct elf_file *file)
{
	AUTO_BLOB struct blob packed =
		elf_file_load_section(file, elf_file_section(file, ".gnu_debugdata"));
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	struct elf_file *unpacked = NULL;
	AUTO_FREE u8 *image = NULL;
	lzma_ret result;

	if (!packed.size)
		return NULL;
	result = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	for (size_t room = 16384; result == LZMA_OK && room <= UNPACKED_SIZE_LIMIT; room *= 2) {
		image = xreallocarray(image, room, 1);
		stream.next_out = image + stream.total_out;
		stream.avail_out = room - stream.total_out;
		result = lzma_code(&stream, LZMA_FINISH);
	}
	if (result == LZMA_STREAM_END)
		elf_file_open_image(TAKE(image), stream.total_out, &unpacked);
	return unpacked;
}
