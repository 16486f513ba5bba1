#include <errno.h>
#include <zstd.h>

#include "profile/recording.h"
#include "arch/disassembly.h"
#include "profile/recording_format.h"

/* A chunk ends after the record that takes it past this size. Damage costs whole chunks. */
#define CHUNK_SIZE (1U << 20)
#define ROWS_PER_RECORD 16384
#define COMPRESSION_LEVEL 1

typedef VEC(u8) byte_list;

struct counts {
	size_t frames, stacks, contexts, codes, sources;
};

struct recording_writer {
	int fd, error;
	bool started;
	const struct profile *profile;
	ZSTD_CCtx *zstd;
	byte_list record, chunk;
	VEC(struct profile_sample) waiting;
	struct label_store waiting_labels;
	struct counts written; /* of this profile */
	struct counts before;  /* of earlier ones: the file numbers them all in one run */
};

struct recording_writer *recording_writer_create(int fd, const struct profile *profile)
{
	struct recording_writer *writer = xcalloc(1, sizeof(*writer));

	writer->fd = fd;
	writer->profile = profile;
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd) {
		writer->error = -ENOMEM;
		return writer;
	}
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	vec_free(&writer->record);
	vec_free(&writer->chunk);
	vec_free(&writer->waiting);
	label_store_deinit(&writer->waiting_labels);
	free(writer);
}

static void put_bytes(byte_list *list, const void *data, size_t size)
{
	if (size)
		memcpy(vec_extend(list, size), data, size);
}

static void put_number(byte_list *list, u64 number)
{
	for (; number >= 0x80; number >>= 7)
		vec_push(list, number | 0x80);
	vec_push(list, number);
}

static void put_string(byte_list *list, const char *text)
{
	put_bytes(list, text, strlen(text) + 1);
}

static u64 file_id(u32 id, size_t before)
{
	return id ? id + before : 0;
}

static void write_out(struct recording_writer *writer, const void *data, size_t size)
{
	for (const char *at = data; size && !writer->error;) {
		ssize_t written = write(writer->fd, at, size);

		if (written >= 0) {
			at += written;
			size -= written;
		} else if (errno != EINTR) {
			writer->error = -errno;
		}
	}
}

static void end_chunk(struct recording_writer *writer)
{
	size_t size = writer->chunk.count, room = ZSTD_compressBound(size);
	AUTO_FREE u8 *packed = xreallocarray(NULL, room, 1);

	writer->chunk.count = 0;
	if (!size || writer->error)
		return;
	if (!writer->started) {
		write_out(writer, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
		write_out(writer, &(u32){ RECORDING_VERSION }, sizeof(u32));
		writer->started = true;
	}
	size = ZSTD_compress2(writer->zstd, packed, room, writer->chunk.items, size);
	if (ZSTD_isError(size))
		writer->error = -ENOMEM;
	write_out(writer, packed, size);
}

static void end_record(struct recording_writer *writer, enum record_type type)
{
	put_number(&writer->chunk, type);
	put_number(&writer->chunk, writer->record.count);
	put_bytes(&writer->chunk, writer->record.items, writer->record.count);
	writer->record.count = 0;
	if (writer->chunk.count >= CHUNK_SIZE)
		end_chunk(writer);
}

static void write_info(struct recording_writer *writer)
{
	const struct profile_info *info = profile_run(writer->profile);
	byte_list *record = &writer->record;
	/* Each of the optional fields needs all those before it. */
	bool has_machine = info->machine != UNNAMED_MACHINE;
	bool has_tasks = has_machine || *info->tasks.kind;
	bool has_unsampled = has_tasks || info->unsampled_percent;

	put_string(record, info->event);
	put_string(record, info->unit);
	put_string(record, info->target);
	put_number(record, info->frequency);
	put_number(record, info->start);
	put_number(record, info->end);
	put_number(record, info->start_wall);
	put_number(record, info->lost);
	put_number(record, info->later_event_count);
	for (u32 i = 0; i < info->later_event_count; i++) {
		const struct profile_event *event = &info->later_events[i];

		put_string(record, event->name);
		put_string(record, event->unit);
		put_number(record, event->frequency);
		put_number(record, event->lost);
	}
	if (has_unsampled || info->children.count) {
		put_number(record, info->children.count);
		put_number(record, info->children.are_busy);
		put_number(record, info->children.cpu_time);
		put_string(record, info->children.names);
	}
	if (has_unsampled)
		put_number(record, info->unsampled_percent);
	if (has_tasks) {
		put_string(record, info->tasks.kind);
		put_number(record, info->tasks.sampled_count);
	}
	if (has_machine)
		put_number(record, info->machine);
	end_record(writer, RECORD_INFO);
}

static void write_frame(struct recording_writer *writer, u32 id)
{
	struct symbol frame = profile_frame(writer->profile, id);
	byte_list *record = &writer->record;

	put_string(record, frame.name);
	put_string(record, frame.file);
	put_string(record, frame.module);
	put_number(record, frame.address);
	put_number(record, frame.line);
	put_number(record, frame.language);
	put_number(record, frame.tier);
	put_number(record, frame.flags);
	put_number(record, frame.first_line);
	put_number(record, frame.first_column);
	put_string(record, frame.first_file);
	end_record(writer, RECORD_FRAME);
}

static void write_stacks(struct recording_writer *writer)
{
	size_t count =
		MIN(profile_stack_count(writer->profile) - writer->written.stacks, ROWS_PER_RECORD);

	put_number(&writer->record, count);
	while (count--) {
		u32 id = ++writer->written.stacks;
		u32 caller = profile_stack_caller(writer->profile, id);
		u32 frame = profile_stack_frame(writer->profile, id);

		put_number(&writer->record, file_id(id, writer->before.stacks) -
						    file_id(caller, writer->before.stacks));
		put_number(&writer->record, file_id(frame, writer->before.frames));
	}
	end_record(writer, RECORD_STACKS);
}

static void write_context(struct recording_writer *writer, u32 id)
{
	struct profile_context context = profile_context(writer->profile, id);
	byte_list *record = &writer->record;

	put_number(record, context.pid);
	put_number(record, context.tid);
	put_string(record, context.process);
	put_string(record, context.thread);
	put_number(record, context.label_count);
	for (size_t i = 0; i < context.label_count; i++) {
		put_string(record, context.labels[i].key);
		put_string(record, context.labels[i].value);
	}
	if (*context.executable)
		put_string(record, context.executable);
	end_record(writer, RECORD_CONTEXT);
}

static void write_code(struct recording_writer *writer, const struct profile_code *code)
{
	put_number(&writer->record, file_id(code->frame, writer->before.frames));
	put_number(&writer->record, code->start);
	put_number(&writer->record, code->size);
	put_bytes(&writer->record, code->bytes, code->size);
	end_record(writer, RECORD_CODE);
}

static void write_sources(struct recording_writer *writer)
{
	size_t count;
	const struct profile_source *sources = profile_sources(writer->profile, &count);

	while (writer->written.sources < count) {
		const struct profile_source *source = &sources[writer->written.sources++];

		put_string(&writer->record, source->path);
		put_number(&writer->record, source->fingerprint);
		put_number(&writer->record, source->modified_at);
		put_number(&writer->record, source->replaced_at);
		put_number(&writer->record, source->code_time);
		end_record(writer, RECORD_SOURCE);
	}
}

/* Most samples are of the first event and have no labels, which takes one byte to say. */
static void put_event_and_labels(byte_list *record, const struct profile_sample *sample)
{
	size_t size = sample_labels_size(sample->labels);

	put_number(record, sample->event << 1 | (size != 0));
	put_bytes(record, sample->labels, size);
}

static void write_samples(struct recording_writer *writer, const struct profile_sample *samples,
			  size_t count)
{
	u64 time = 0;

	put_number(&writer->record, count);
	for (const struct profile_sample *sample = samples; sample < samples + count; sample++) {
		put_number(&writer->record, zigzag(sample->time - time));
		put_number(&writer->record, sample->weight);
		put_number(&writer->record, file_id(sample->stack, writer->before.stacks));
		put_number(&writer->record, file_id(sample->context, writer->before.contexts));
		put_event_and_labels(&writer->record, sample);
		time = sample->time;
	}
	end_record(writer, RECORD_SAMPLES);
}

/* Every record comes after those that it refers to, so any run of whole chunks can be read. */
static int append(struct recording_writer *writer, const struct profile_sample *samples,
		  size_t count, bool last)
{
	size_t code_count;
	const struct profile_code *codes = profile_codes(writer->profile, &code_count);

	write_info(writer);
	while (writer->written.frames < profile_frame_count(writer->profile))
		write_frame(writer, ++writer->written.frames);
	while (writer->written.stacks < profile_stack_count(writer->profile))
		write_stacks(writer);
	while (writer->written.contexts < profile_context_count(writer->profile))
		write_context(writer, ++writer->written.contexts);
	for (size_t at = 0; at < count; at += ROWS_PER_RECORD)
		write_samples(writer, samples + at, MIN(count - at, ROWS_PER_RECORD));
	while (writer->written.codes < code_count)
		write_code(writer, &codes[writer->written.codes++]);
	write_sources(writer);
	if (last)
		end_record(writer, RECORD_END);
	end_chunk(writer);
	writer->waiting.count = 0;
	label_store_deinit(&writer->waiting_labels);
	return writer->error;
}

void recording_writer_add(struct recording_writer *writer, const struct profile_sample *sample)
{
	struct profile_sample kept = *sample;

	kept.labels = label_store_add(&writer->waiting_labels, sample->labels);
	vec_push(&writer->waiting, kept);
}

int recording_writer_flush(struct recording_writer *writer)
{
	return append(writer, writer->waiting.items, writer->waiting.count, false);
}

void recording_writer_change_profile(struct recording_writer *writer, const struct profile *profile)
{
	recording_writer_flush(writer);
	writer->before.frames += writer->written.frames;
	writer->before.stacks += writer->written.stacks;
	writer->before.contexts += writer->written.contexts;
	writer->written = (struct counts){ 0 };
	writer->profile = profile;
}

int recording_writer_finish(struct recording_writer *writer)
{
	return append(writer, writer->waiting.items, writer->waiting.count, true);
}

int recording_write(int fd, const struct profile *profile)
{
	AUTO(recording_writer)
	struct recording_writer *writer = recording_writer_create(fd, profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	return append(writer, samples, count, true);
}
