#include "unwind/capture.h"

#include <errno.h>

#include "base/cursor.h"

static const char magic[16] = "unspool-capture1";

_Static_assert(offsetof(struct capture, registers) == 0, "the first block begins the struct");
#define FIRST_BLOCK_SIZE offsetof(struct capture, inner_tid)

struct keeper {
	const struct memory *memory;
	struct pieces *kept;
};

static int read_original(void *keeper, u64 address, void *out, size_t size)
{
	return memory_read(((struct keeper *)keeper)->memory, address, out, size);
}

static void keep(void *keeper, u64 address, const void *bytes, size_t size)
{
	pieces_add(((struct keeper *)keeper)->kept, address, bytes, size);
}

void capture_init(struct capture *capture, const struct host_walk *walked)
{
	/* A new walk has an empty cache, so it reads all that a replay will need. */
	AUTO(host_walk) struct host_walk *host = host_walk_create();
	struct memory observed = { .fd = -1,
				   .source = read_original,
				   .observer = keep,
				   .arg = &(struct keeper){ walked->memory, &capture->memory } };
	const struct walk *w = &host->walk;

	*capture = (struct capture){ .registers = walked->leaf,
				     .is_late = walked->stack != NULL,
				     .inner_tid = walked->walk.at.inner_tid,
				     .tables = walked->walk.tables };
	if (walked->stack) {
		vec_for_each(piece, &walked->stack->sorted)
			pieces_add(&capture->memory, piece->start, piece->bytes, piece->size);
	}
	host->memory = &observed;
	host->stack = walked->stack;
	host->store = walked->store;
	host->tables = &capture->table_bytes;
	host_walk_start(host, &capture->registers, (pid_t)capture->inner_tid);
	host_walk_run(host, &capture->tables);
	memcpy(vec_extend(&capture->frames, w->at.depth), w->frames,
	       w->at.depth * sizeof(struct frame));
	capture->outcome = walk_outcome(&w->at);
}

void capture_deinit(struct capture *capture)
{
	pieces_deinit(&capture->memory);
	pieces_deinit(&capture->table_bytes);
	vec_free(&capture->frames);
	free(capture->names);
}

static void write_block(FILE *out, const void *bytes, u64 size)
{
	fwrite(&size, sizeof(size), 1, out);
	if (size)
		fwrite(bytes, size, 1, out);
}

static void write_pieces(FILE *out, const struct pieces *pieces)
{
	fwrite(&(u64){ pieces->sorted.count }, sizeof(u64), 1, out);
	vec_for_each(piece, &pieces->sorted) {
		fwrite(&piece->start, sizeof(piece->start), 1, out);
		write_block(out, piece->bytes, piece->size);
	}
}

void capture_write(const struct capture *capture, FILE *out)
{
	fwrite(magic, sizeof(magic), 1, out);
	write_block(out, capture, FIRST_BLOCK_SIZE);
	write_block(out, &capture->tables, offsetof(struct process_tables, inherited));
	fwrite((u32[]){ capture->inner_tid, capture->outcome }, sizeof(u32), 2, out);
	write_pieces(out, &capture->memory);
	write_pieces(out, &capture->table_bytes);
	write_block(out, capture->frames.items, capture->frames.count * sizeof(struct frame));
	write_block(out, capture->names, capture->names ? strlen(capture->names) : 0);
}

static struct cursor read_block(struct cursor *c)
{
	return cursor_slice(c, cursor_u64(c));
}

/* A struct that has grown since the capture was made gets zeroes at its end. */
static void read_struct(struct cursor *c, void *out, size_t size)
{
	struct cursor block = read_block(c);

	if (block.size)
		memcpy(out, block.data, MIN(size, block.size));
}

static void read_pieces(struct cursor *c, struct pieces *pieces)
{
	for (u64 count = cursor_u64(c); count && !c->failed; count--) {
		u64 start = cursor_u64(c);
		struct cursor block = read_block(c);

		pieces_add(pieces, start, block.data, block.size);
	}
}

int capture_parse(struct capture *capture, const void *bytes, size_t size)
{
	struct cursor c = cursor_over(bytes, size), frames, names;
	const void *start = cursor_bytes(&c, sizeof(magic));
	size_t count;

	*capture = (struct capture){ 0 };
	if (!start || memcmp(start, magic, sizeof(magic)) != 0)
		return -EBADMSG;
	read_struct(&c, capture, FIRST_BLOCK_SIZE);
	read_struct(&c, &capture->tables, sizeof(capture->tables));
	capture->inner_tid = cursor_u32(&c);
	capture->outcome = cursor_u32(&c);
	read_pieces(&c, &capture->memory);
	read_pieces(&c, &capture->table_bytes);
	frames = read_block(&c);
	names = read_block(&c);
	if (c.failed)
		return -EBADMSG;
	count = frames.size / sizeof(struct frame);
	memcpy(vec_extend(&capture->frames, count), frames.data, count * sizeof(struct frame));
	capture->names = xdup(names.data, names.size);
	return 0;
}

struct host_walk *capture_replay(struct capture *capture)
{
	struct host_walk *host = host_walk_create();
	struct memory memory = { .fd = -1, .source = pieces_source, .arg = &capture->memory };

	host->memory = &memory;
	host->stack = capture->is_late ? &capture->memory : NULL;
	host->tables = &capture->table_bytes;
	host_walk_start(host, &capture->registers, (pid_t)capture->inner_tid);
	host_walk_run(host, &capture->tables);
	host->memory = NULL;
	return host;
}
