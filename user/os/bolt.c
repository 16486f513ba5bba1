/*
 * The file is a copy-on-write B+tree, laid out as internal/common/ of go.etcd.io/bbolt says. Pages
 * 0 and 1 take turns in naming the root. A bucket is a value that names the root of another tree.
 */
#include "os/bolt.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/util.h"

#define MAGIC 0xed0cdaed
#define VERSION 2
#define BRANCH_PAGE 1
#define LEAF_PAGE 2
#define BUCKET_ELEMENT 1

#define NODE_SIZE_LIMIT (8 << 20)
#define DEPTH_LIMIT 16
#define TRY_LIMIT 16

struct page_header {
	u64 id;
	u16 kind, count;
	u32 overflow; /* further pages that belong to it */
};

struct bucket_header {
	u64 root; /* 0 if the bucket's only page follows this header */
	u64 sequence;
};

struct meta {
	u32 magic, version, page_size, flags;
	struct bucket_header top;
	u64 free_list, page_count, transaction, checksum;
};

struct element {
	u32 flags;
	u64 child; /* on a branch page */
	struct cursor key, value;
};

struct reader {
	int fd;
	struct meta meta;
	u8 *node; /* the pages that were read last */
};

static u64 fnv1a(const void *data, size_t size)
{
	u64 hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const u8 *)data)[i]) * 0x100000001b3;
	return hash;
}

static bool read_meta(int fd, u64 offset, struct meta *out)
{
	return pread(fd, out, sizeof(*out), (off_t)(offset + sizeof(struct page_header))) ==
		       sizeof(*out) &&
	       out->magic == MAGIC && out->version == VERSION &&
	       out->checksum == fnv1a(out, offsetof(struct meta, checksum));
}

/* False also while one of the two is being written. */
static bool read_newest_meta(int fd, struct meta *out)
{
	struct meta other;

	if (!read_meta(fd, 0, out) || !read_meta(fd, out->page_size, &other))
		return false;
	if (other.transaction > out->transaction)
		*out = other;
	return true;
}

/* It takes the place of the node before it. The cursor has failed if it cannot be read. */
static struct cursor read_node(struct reader *reader, u64 page)
{
	off_t offset = (off_t)(page * reader->meta.page_size);
	struct cursor failed = { .failed = true };
	struct page_header header;
	u64 size;

	if (pread(reader->fd, &header, sizeof(header), offset) != sizeof(header) ||
	    header.id != page)
		return failed;
	size = (header.overflow + 1ULL) * reader->meta.page_size;
	if (!size || size > NODE_SIZE_LIMIT)
		return failed;
	reader->node = xreallocarray(reader->node, size, 1);
	if (pread(reader->fd, reader->node, size, offset) != (ssize_t)size)
		return failed;
	return cursor_over(reader->node, size);
}

/* An element gives the place of its key from its own start, and a value follows its key. */
static struct element read_element(struct cursor *node, bool is_leaf)
{
	struct cursor content = *node;
	struct element element = { .flags = is_leaf ? cursor_u32(node) : 0 };
	u32 distance = cursor_u32(node), key_size = cursor_u32(node);
	u32 value_size = is_leaf ? cursor_u32(node) : 0;

	element.child = is_leaf ? 0 : cursor_u64(node);
	cursor_bytes(&content, distance);
	element.key = cursor_slice(&content, key_size);
	element.value = cursor_slice(&content, value_size);
	node->failed |= content.failed;
	return element;
}

static int compare_key(struct cursor key, const char *wanted)
{
	size_t length = strlen(wanted);

	return memcmp(key.data, wanted, MIN(key.size, length))
		       ?: (key.size > length) - (key.size < length);
}

/* Finds `key` in the tree whose root is `node`. */
static int search(struct reader *reader, struct cursor node, const char *key, struct element *out)
{
	for (int depth = 0; depth < DEPTH_LIMIT; depth++) {
		u16 kind = uint_at(node.data, node.size, offsetof(struct page_header, kind), 2);
		u16 count = uint_at(node.data, node.size, offsetof(struct page_header, count), 2);
		u64 child = 0;

		cursor_bytes(&node, sizeof(struct page_header));
		if (kind != LEAF_PAGE && kind != BRANCH_PAGE)
			return -EINVAL;
		while (count--) {
			*out = read_element(&node, kind == LEAF_PAGE);
			if (node.failed)
				return -EINVAL;
			if (kind == LEAF_PAGE && !compare_key(out->key, key))
				return 0;
			if (compare_key(out->key, key) <= 0)
				child = out->child;
		}
		if (!child)
			return -ENOENT;
		node = read_node(reader, child);
	}
	return -EINVAL;
}

static int follow(struct reader *reader, const char *const *path, struct cursor *value)
{
	struct cursor node = read_node(reader, reader->meta.top.root);

	for (;; path++) {
		struct element found;
		int err = search(reader, node, *path, &found);
		u64 root;

		if (err)
			return err;
		if (!(found.flags & BUCKET_ELEMENT) != !path[1])
			return -ENOENT;
		*value = found.value;
		if (!path[1])
			return 0;
		root = cursor_u64(value);
		cursor_seek(value, sizeof(struct bucket_header));
		node = root ? read_node(reader, root) : cursor_slice(value, cursor_left(value));
	}
}

/* No page of a tree is written over until a newer tree is named, so no lock is needed. */
int bolt_read(int fd, const char *const *path, u8 **value, size_t *size)
{
	int err = -EINVAL;

	for (int tries = 0; tries < TRY_LIMIT; tries++) {
		struct reader reader = { .fd = fd };
		AUTO_FREE u8 *node = NULL;
		struct cursor found = { 0 };
		struct meta after;

		if (!read_newest_meta(fd, &reader.meta))
			continue;
		err = follow(&reader, path, &found);
		node = reader.node;
		if (!read_newest_meta(fd, &after) || after.transaction != reader.meta.transaction) {
			err = -EAGAIN;
			continue;
		}
		if (!err) {
			*value = xdup(found.data, found.size);
			*size = found.size;
		}
		break;
	}
	return err;
}
