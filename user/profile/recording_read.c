#include <errno.h>
#include <zstd.h>

#include "arch/disassembly.h"
#include "base/cursor.h"
#include "base/log.h"
#include "profile/recording.h"
#include "profile/foreign.h"
#include "profile/recording_format.h"

/* Far past any real run. They bound what a small file that unpacks to a huge one can cost. */
#define DEPTH_LIMIT 32768
#define CONTEXT_LIMIT (~0U >> PROFILE_EVENT_BITS)
#define MEMORY_LIMIT (5ULL << 30)
/* Unpacked bytes for each byte of the file, past the first chunk's worth. */
#define EXPANSION_LIMIT 1000

struct known_stack {
	u32 id, depth;
};

struct reader {
	const char *name;
	FILE *file;
	u32 version;
	struct profile *profile;
	/* The profile's ids by the file's. They differ where fields that we skip tell two apart. */
	VEC(u32) frames, contexts;
	VEC(struct known_stack) stacks;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer input;
	ZSTD_outBuffer chunk;
	u8 block[1 << 16];
	u64 bytes_read, bytes_unpacked;
	bool ended;
};

static void reader_destroy(struct reader *reader)
{
	profile_destroy(reader->profile);
	vec_free(&reader->frames);
	vec_free(&reader->contexts);
	vec_free(&reader->stacks);
	ZSTD_freeDCtx(reader->zstd);
	free(reader->chunk.dst);
	free(reader);
}
DEFINE_AUTO(reader)

/* A number below `limit`. Any other fails the cursor and gives 0, which is a valid index. */
static u64 read_below(struct cursor *c, u64 limit)
{
	u64 number = cursor_uleb(c);

	c->failed |= number >= limit;
	return c->failed ? 0 : number;
}

static void read_later_events(struct cursor *c, struct profile_info *info)
{
	info->later_event_count = read_below(c, PROFILE_EVENT_LIMIT);
	for (u32 i = 0; i < info->later_event_count; i++) {
		struct profile_event *event = &info->later_events[i];

		snprintf(event->name, sizeof(event->name), "%s", cursor_string(c));
		snprintf(event->unit, sizeof(event->unit), "%s", cursor_string(c));
		event->frequency = cursor_uleb(c);
		event->lost = cursor_uleb(c);
	}
}

static void read_children(struct cursor *c, struct unsampled_children *children)
{
	children->count = cursor_uleb(c);
	children->are_busy = cursor_uleb(c);
	children->cpu_time = cursor_uleb(c);
	snprintf(children->names, sizeof(children->names), "%s", cursor_string(c));
}

static void read_info(struct reader *reader, struct cursor *c)
{
	struct profile_info info = { .machine = UNNAMED_MACHINE };

	snprintf(info.event, sizeof(info.event), "%s", cursor_string(c));
	snprintf(info.unit, sizeof(info.unit), "%s", cursor_string(c));
	snprintf(info.target, sizeof(info.target), "%s", cursor_string(c));
	info.frequency = cursor_uleb(c);
	info.start = cursor_uleb(c);
	info.end = cursor_uleb(c);
	info.start_wall = cursor_uleb(c);
	info.lost = cursor_uleb(c);
	if (reader->version >= 2)
		read_later_events(c, &info);
	if (reader->version >= 2 && cursor_left(c))
		read_children(c, &info.children);
	if (reader->version >= 2 && cursor_left(c))
		info.unsampled_percent = read_below(c, 101);
	if (reader->version >= 2 && cursor_left(c)) {
		snprintf(info.tasks.kind, sizeof(info.tasks.kind), "%s", cursor_string(c));
		info.tasks.sampled_count = cursor_uleb(c);
	}
	if (reader->version >= 2 && cursor_left(c))
		info.machine = read_below(c, UINT16_MAX + 1);
	/* Earlier samples may be of any event so far. */
	c->failed |= info.later_event_count < profile_run(reader->profile)->later_event_count;
	if (!c->failed)
		*profile_info(reader->profile) = info;
}

static void read_frame(struct reader *reader, struct cursor *c)
{
	struct symbol frame = { 0 };
	u64 language, tier;

	frame.name = cursor_string(c);
	frame.file = cursor_string(c);
	frame.module = cursor_string(c);
	frame.address = cursor_uleb(c);
	frame.line = cursor_uleb(c);
	language = cursor_uleb(c);
	tier = cursor_uleb(c);
	frame.language = language < LANGUAGE_COUNT ? language : LANGUAGE_JIT;
	frame.tier = tier < TIER_COUNT ? tier : TIER_NONE;
	frame.flags = cursor_uleb(c);
	if (reader->version >= 2 && cursor_left(c)) {
		frame.first_line = cursor_uleb(c);
		frame.first_column = cursor_uleb(c);
		frame.first_file = cursor_string(c);
	}
	if (!c->failed)
		vec_push(&reader->frames, profile_add_frame(reader->profile, &frame));
}

static void read_stacks(struct reader *reader, struct cursor *c)
{
	for (u64 count = cursor_uleb(c); count; count--) {
		u64 distance = read_below(c, reader->stacks.count + 1);
		u32 frame = reader->frames.items[read_below(c, reader->frames.count)];
		struct known_stack stack;

		c->failed |= !distance;
		if (c->failed)
			return;
		stack = reader->stacks.items[reader->stacks.count - distance];
		c->failed |= ++stack.depth > DEPTH_LIMIT;
		stack.id = profile_add_stack(reader->profile, stack.id, frame);
		vec_push(&reader->stacks, stack);
	}
}

static void read_context(struct reader *reader, struct cursor *c)
{
	struct label labels[PROFILE_LABEL_LIMIT];
	struct profile_context context = { .labels = labels };

	context.pid = cursor_uleb(c);
	context.tid = cursor_uleb(c);
	context.process = cursor_string(c);
	context.thread = cursor_string(c);
	context.label_count = read_below(c, PROFILE_LABEL_LIMIT + 1);
	for (size_t i = 0; i < context.label_count; i++) {
		labels[i].key = cursor_string(c);
		labels[i].value = cursor_string(c);
	}
	context.executable = cursor_left(c) ? cursor_string(c) : "";
	c->failed |= reader->contexts.count > CONTEXT_LIMIT;
	if (!c->failed)
		vec_push(&reader->contexts, profile_add_context(reader->profile, &context));
}

static void read_code(struct reader *reader, struct cursor *c)
{
	struct profile_code code;

	code.frame = reader->frames.items[read_below(c, reader->frames.count)];
	code.start = cursor_uleb(c);
	code.size = cursor_uleb(c);
	code.bytes = cursor_bytes(c, code.size);
	if (!c->failed)
		profile_add_code(reader->profile, &code);
}

static void read_source(struct reader *reader, struct cursor *c)
{
	struct profile_source source;

	source.path = cursor_string(c);
	source.fingerprint = cursor_uleb(c);
	source.modified_at = cursor_uleb(c);
	source.replaced_at = cursor_uleb(c);
	source.code_time = cursor_uleb(c);
	if (!c->failed)
		profile_add_source(reader->profile, &source);
}

/* The labels stay where they are in the chunk. */
static void read_event_and_labels(struct cursor *c, u64 event_count, struct profile_sample *sample)
{
	u64 number = read_below(c, event_count << 1);

	sample->event = number >> 1;
	sample->labels = number & 1 ? cursor_bytes(c, 1) : NULL;
	if (sample->labels)
		cursor_bytes(c, sample->labels[0]);
}

static void read_samples(struct reader *reader, struct cursor *c)
{
	u32 event_count = profile_event_count(reader->profile);
	struct profile_sample sample = { 0 };

	for (u64 count = cursor_uleb(c); count; count--) {
		sample.time += unzigzag(cursor_uleb(c));
		sample.weight = cursor_uleb(c);
		sample.stack = reader->stacks.items[read_below(c, reader->stacks.count)].id;
		sample.context = reader->contexts.items[read_below(c, reader->contexts.count)];
		if (reader->version >= 2)
			read_event_and_labels(c, event_count, &sample);
		if (c->failed)
			return;
		profile_add_sample(reader->profile, &sample);
	}
}

/* Records of unknown types, and bytes after the fields that we know, are a later writer's. */
static int read_records(struct reader *reader, struct cursor chunk)
{
	static void (*const handlers[])(struct reader *, struct cursor *) = {
		[RECORD_INFO] = read_info,     [RECORD_FRAME] = read_frame,
		[RECORD_STACKS] = read_stacks, [RECORD_CONTEXT] = read_context,
		[RECORD_CODE] = read_code,     [RECORD_SAMPLES] = read_samples,
		[RECORD_SOURCE] = read_source,
	};

	while (cursor_left(&chunk)) {
		u64 type = cursor_uleb(&chunk);
		struct cursor record = cursor_slice(&chunk, cursor_uleb(&chunk));

		if (type < ARRAY_SIZE(handlers) && handlers[type])
			handlers[type](reader, &record);
		if (record.failed)
			return -EBADMSG;
		reader->ended |= type == RECORD_END;
	}
	return 0;
}

static u64 position(const struct reader *reader)
{
	return reader->bytes_read - (reader->input.size - reader->input.pos);
}

static bool has_input(struct reader *reader)
{
	if (reader->input.pos == reader->input.size) {
		size_t size = fread(reader->block, 1, sizeof(reader->block), reader->file);

		reader->input = (ZSTD_inBuffer){ reader->block, size, 0 };
		reader->bytes_read += size;
	}
	return reader->input.size;
}

/* No record of a chunk is used before its checksum has matched. */
static int unpack_chunk(struct reader *reader)
{
	ZSTD_outBuffer *chunk = &reader->chunk;

	/* zstd leaves a frame's last byte unread until it has given out all of the frame. */
	for (chunk->pos = 0; has_input(reader);) {
		size_t hint;

		if (chunk->pos == chunk->size) {
			chunk->size = MAX(2 * chunk->size, sizeof(reader->block));
			chunk->dst = xreallocarray(chunk->dst, chunk->size, 1);
		}
		hint = ZSTD_decompressStream(reader->zstd, chunk, &reader->input);
		if (ZSTD_isError(hint) || chunk->pos > RECORDING_CHUNK_LIMIT)
			break;
		if (!hint)
			return 0;
	}
	return -EBADMSG;
}

static int refuse_foreign(const struct reader *reader)
{
	const struct foreign_file *file = foreign_file_of(reader->block, reader->input.size);

	if (!file)
		return log_failure(-EBADMSG,
				   "%s is not an unspool recording; make one with `unspool record`",
				   reader->name);
	return log_failure(
		-EBADMSG,
		"%s is not an unspool recording but %s; open it with %s, or make a recording with `unspool record -o NAME.data`",
		reader->name, file->what, file->reader);
}

static int read_header(struct reader *reader)
{
	struct cursor c = cursor_over(reader->block, has_input(reader) ? reader->input.size : 0);
	const void *magic = cursor_bytes(&c, RECORDING_MAGIC_SIZE);
	u32 version = cursor_u32(&c);

	if (ferror(reader->file))
		return log_failure(-errno, "cannot read %s: %m", reader->name);
	if (!c.size)
		return log_failure(-ENODATA, "%s is empty: nothing was recorded into it",
				   reader->name);
	if (c.failed || memcmp(magic, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) != 0)
		return refuse_foreign(reader);
	if (version < RECORDING_OLDEST_VERSION || version > RECORDING_VERSION)
		return log_failure(
			-EPROTO,
			"%s has format version %u and this unspool reads up to version %u; use a newer unspool",
			reader->name, version, RECORDING_VERSION);
	reader->version = version;
	reader->input.pos = c.at;
	return 0;
}

static int read_chunks(struct reader *reader)
{
	while (has_input(reader)) {
		u64 start = position(reader);

		if (unpack_chunk(reader) ||
		    read_records(reader, cursor_over(reader->chunk.dst, reader->chunk.pos))) {
			log_warning(
				"%s is damaged or cut off after byte %llu; using what is whole before that",
				reader->name, start);
			return 0;
		}
		reader->bytes_unpacked += reader->chunk.pos;
		if (reader->bytes_unpacked >
		    RECORDING_CHUNK_LIMIT + position(reader) * EXPANSION_LIMIT)
			return log_failure(
				-EFBIG,
				"%s unpacks to over %d times its size, as no real recording does",
				reader->name, EXPANSION_LIMIT);
		if (profile_memory(reader->profile) > MEMORY_LIMIT)
			return log_failure(
				-EFBIG,
				"%s needs more than the limit of %llu GiB of memory; record a shorter run",
				reader->name, MEMORY_LIMIT >> 30);
	}
	if (!reader->ended)
		log_warning(
			"%s is unfinished (its recorder still runs, or was killed); using what it holds",
			reader->name);
	return 0;
}

/* A recorder that was killed never wrote when its run ended. */
static void cover_samples(struct profile *profile)
{
	struct profile_info *info = profile_info(profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	info->end = MAX(info->end, info->start);
	for (size_t i = 0; i < count; i++)
		info->end = MAX(info->end, samples[i].time);
}

static int read_stream(const char *name, FILE *file, struct profile **out)
{
	AUTO(reader) struct reader *reader = xcalloc(1, sizeof(*reader));
	int error;

	reader->name = name;
	reader->file = file;
	reader->profile = profile_create();
	reader->zstd = ZSTD_createDCtx();
	if (!reader->zstd)
		return log_failure(-ENOMEM, "cannot read %s: out of memory", name);
	vec_extend(&reader->frames, 1);
	vec_extend(&reader->contexts, 1);
	vec_extend(&reader->stacks, 1);

	error = read_header(reader) ?: read_chunks(reader);
	if (error)
		return error;
	cover_samples(reader->profile);
	*out = TAKE(reader->profile);
	return 0;
}

int recording_read(const char *path, struct profile **out)
{
	AUTO_FCLOSE FILE *file = NULL;

	if (strcmp(path, "-") == 0)
		return read_stream("stdin", stdin, out);
	file = fopen(path, "re");
	if (!file)
		return log_failure(-errno, "cannot open %s: %m%s", path,
				   errno == ENOENT ? "; make a recording with `unspool record`"
						   : "");
	return read_stream(path, file, out);
}

int recording_parse(const char *name, const void *data, size_t size, struct profile **out)
{
	AUTO_FCLOSE FILE *file = fmemopen((void *)data, size, "r");

	return file ? read_stream(name, file, out)
		    : log_failure(-errno, "cannot read %s: %m", name);
}
