#include "runtime/ruby/code.h"

#define ISEQ_TYPE_METHOD 1
#define METHOD_TYPE_MASK 15
#define METHOD_TYPE_ISEQ 0

/*
 * iseq.c has a bit for each word of code at which an entry of the line table begins. The first
 * words have the running count of those bits instead, nine counts of seven bits to a u64.
 */
#define COUNTED_WORDS 54
#define BLOCK_WORDS 512

struct line_index {
	u64 counts[COUNTED_WORDS / 9];
	struct {
		u64 ranks[2], bits[BLOCK_WORDS / 64];
	} blocks[];
};

/* The structures that a frame's identity covers. */
struct parts {
	struct ruby_iseq iseq;
	struct ruby_body body;
	struct ruby_entry entry;
	struct ruby_definition method;
	u32 identity;
};

#define READ(heap, address, out) (reader_read((heap)->reader, address, out, sizeof(*(out))) == 0)

static bool read_parts(const struct ruby_heap *heap, u64 iseq, u64 entry, struct parts *out)
{
	struct ruby_string label;

	*out = (struct parts){ 0 };
	if (iseq) {
		if (!READ(heap, iseq, &out->iseq) ||
		    (out->iseq.flags & RUBY_INTERNAL_TYPE) != RUBY_INTERNAL_ISEQ ||
		    !READ(heap, out->iseq.body, &out->body))
			return false;
		out->identity = ruby_hash_body(&out->body);
	}
	if (!entry) {
		if (!iseq || !READ(heap, out->body.label, &label))
			return false;
		out->identity += ruby_hash_label(&label);
		return true;
	}
	if (!READ(heap, entry, &out->entry) ||
	    (out->entry.flags & RUBY_INTERNAL_TYPE) != RUBY_INTERNAL_ENTRY ||
	    !READ(heap, out->entry.definition, &out->method))
		return false;
	out->identity += ruby_hash_method(&out->entry, &out->method);
	return true;
}

/* How many entries begin at or before `position`, given how many do before it. */
static u64 entries_up_to(const struct line_index *index, u64 position, u64 before)
{
	u64 bit = position - COUNTED_WORDS;

	if (position < COUNTED_WORDS)
		return index->counts[position / 9] >> position % 9 * 7 & 0x7f;
	return before +
	       (index->blocks[bit / BLOCK_WORDS].bits[bit % BLOCK_WORDS / 64] >> bit % 64 & 1);
}

static void read_lines(const struct ruby_heap *heap, const struct parts *parts,
		       struct ruby_code *code)
{
	const struct ruby_release *at = heap->at;
	struct reader *reader = heap->reader;
	u64 body = parts->iseq.body, words = MIN(parts->body.size, RUBY_NO_POSITION);
	u64 count = MIN(reader_u32(reader, body + at->body_line_count), words);
	AUTO_FREE u32 *entries = xcalloc(count + 1, at->line_size);
	AUTO_FREE struct line_index *index = NULL;
	size_t size = howmany(MIN(words, COUNTED_WORDS), 9) * sizeof(u64);

	if (words > COUNTED_WORDS)
		size += howmany(words - COUNTED_WORDS, BLOCK_WORDS) * sizeof(index->blocks[0]);
	index = xcalloc(1, sizeof(*index) + size);
	if (!count || reader_read(reader, reader_u64(reader, body + at->body_lines), entries,
				  count * at->line_size))
		return;
	vec_push(&code->lines, { 0, entries[0] });
	if (count == 1 ||
	    reader_read(reader, reader_u64(reader, body + at->body_line_index), index, size))
		return;
	for (u64 position = 0, seen = 0; position < words; position++) {
		u32 line;

		seen = entries_up_to(index, position, seen);
		if (!seen || seen > count)
			continue;
		line = entries[(seen - 1) * at->line_size / sizeof(u32)];
		if (line != code->lines.items[code->lines.count - 1].line)
			vec_push(&code->lines, { position, line });
	}
}

u32 ruby_code_line(const struct ruby_code *code, u32 position)
{
	/* The pc is already past the instruction that runs. */
	size_t count = count_up_to(code->lines.items, code->lines.count, sizeof(struct ruby_line),
				   position - (position > 0));

	if (!count || position == RUBY_NO_POSITION)
		return 0;
	return MAX((s32)code->lines.items[count - 1].line, 0);
}

/* A block of define_method has a method entry too, but may be written outside any method. */
static bool is_within_method(const struct ruby_heap *heap, u64 body)
{
	u64 local = reader_u64(heap->reader, body + heap->at->body_local);
	struct ruby_iseq iseq;

	return READ(heap, local, &iseq) && reader_u32(heap->reader, iseq.body) == ISEQ_TYPE_METHOD;
}

/* The class goes before the method's name, which ends a label such as "block in parse". */
static char *read_label(const struct ruby_heap *heap, const struct parts *parts,
			const char *qualifier)
{
	AUTO_FREE char *label = ruby_read_string(heap, parts->body.label);
	AUTO_FREE char *base = ruby_read_string(heap, parts->body.base_label);

	if (!label || !base || !qualifier || !ends_with(label, base) ||
	    !is_within_method(heap, parts->iseq.body))
		return TAKE(label);
	return xformat("%.*s%s%s", (int)(strlen(label) - strlen(base)), label, qualifier, base);
}

struct ruby_code *ruby_code_create(const struct ruby_heap *heap, u64 iseq, u64 entry)
{
	AUTO(ruby_code) struct ruby_code *code = xcalloc(1, sizeof(*code));
	AUTO_FREE char *qualifier = NULL;
	struct parts parts;

	READER_CACHE_PAGES(heap->reader);
	if (!read_parts(heap, iseq, entry, &parts))
		return NULL;
	code->identity = parts.identity;
	if (entry)
		qualifier = ruby_read_qualifier(heap, parts.entry.owner);
	if (iseq) {
		code->name = read_label(heap, &parts, qualifier);
		code->file = ruby_read_path(heap, parts.body.path);
		read_lines(heap, &parts, code);
	} else {
		AUTO_FREE char *name = ruby_read_id(heap, parts.method.id);

		code->name = name ? xformat("%s%s", qualifier ?: "", name) : NULL;
	}
	reader_forget_pages(heap->reader);
	if (!code->name || heap->reader->failed || !read_parts(heap, iseq, entry, &parts) ||
	    parts.identity != code->identity)
		return NULL;
	return TAKE(code);
}

void ruby_code_destroy(struct ruby_code *code)
{
	free(code->name);
	free(code->file);
	vec_free(&code->lines);
	free(code);
}

bool ruby_read_method(const struct ruby_heap *heap, u64 entry, u64 *iseq, u64 *id)
{
	struct parts parts;

	if (!read_parts(heap, 0, entry, &parts) ||
	    (parts.method.type & METHOD_TYPE_MASK) != METHOD_TYPE_ISEQ)
		return false;
	*iseq = parts.method.function;
	*id = parts.method.id;
	return true;
}
