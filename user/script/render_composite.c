/* The text of tuples, structs, arrays and buffers, and the JSON of every value. */
#include <ctype.h>
#include <jansson.h>

#include "base/text.h"
#include "script/render.h"

struct writer {
	struct renderer *renderer;
	FILE *out;
	bool json;
	int indent;
};

static void write_value(const struct writer *w, const struct type *type, const u8 *slot);

/* jansson quotes the strings. It cannot write the rest, having no unsigned 64-bit numbers. */
void render_json_string(FILE *out, const char *text)
{
	AUTO_FREE char *clean = text_sanitize_lines(xdup_string(text));
	json_auto_t *string = json_string(text) ?: json_string(clean);

	json_dumpf(string, out, JSON_ENCODE_ANY);
}

/* What stands before a member or an element. `name` may be NULL. */
static void write_label(const struct writer *w, const char *name, bool is_first, const char *comma)
{
	fputs(is_first ? "" : comma, w->out);
	if (name && w->json) {
		render_json_string(w->out, name);
		fputs(": ", w->out);
	} else if (name) {
		fprintf(w->out, ".%s = ", name);
	}
}

/* A member or an element lies as it did in memory, in the `size` bytes at `bytes`. */
static void write_stored(const struct writer *w, const struct member *member, const u8 *bytes,
			 u32 size)
{
	const struct type *type = &member->type;
	u32 start = member->bit_offset / 8, bits = member->bits ?: type->size * 8;
	u32 length =
		member->bits ? howmany(member->bit_offset % 8 + bits, 8) : type_memory_size(type);

	if (type->kind == TYPE_VOID || start > size || length > size - start ||
	    (type_is_number(type) && (length > 8 || !bits))) {
		fputs(w->json ? "null" : "?", w->out);
		return;
	}

	AUTO_FREE u64 *slot = xcalloc(1, MAX(type_slot_size(type), length + 8));

	memcpy(slot, bytes + start, length);
	if (type_is_number(type))
		*slot = extend_bits(*slot >> member->bit_offset % 8, bits, type->is_signed);
	write_value(w, type, (const u8 *)slot);
}

static void write_record(const struct writer *w, const struct type *type, const u8 *slot)
{
	const struct member *first = type->definition ? type->definition->members : NULL;

	fputs("{ ", w->out);
	for (const struct member *each = first; each; each = each->next) {
		write_label(w, *each->name || w->json ? each->name : NULL, each == first, ", ");
		write_stored(w, each, slot, type->size);
	}
	fputs(" }", w->out);
}

static void write_array(const struct writer *w, const struct type *type, const u8 *slot)
{
	struct member element = { .type = *type->target };
	u32 step = type_memory_size(type->target);

	fputc('[', w->out);
	for (u32 at = 0; step && at + step <= type->size; at += step) {
		write_label(w, NULL, !at, ",");
		write_stored(w, &element, slot + at, step);
	}
	fputc(']', w->out);
}

static void write_tuple(const struct writer *w, const struct type *type, const u8 *slot)
{
	fputs(type->names ? "{ " : w->json ? "[" : "(", w->out);
	for (u32 i = 0; i < type->count; i++) {
		write_label(w, type->names ? type->names[i] : NULL, !i,
			    w->json && !type->names ? "," : ", ");
		write_value(w, &type->target[i], slot + type_element_offset(type, i));
	}
	fputs(type->names ? " }" : w->json ? "]" : ")", w->out);
}

static void write_single(const struct writer *w, const struct type *type, const u8 *slot)
{
	AUTO_FREE char *text = render_value(w->renderer, type, slot, w->indent);

	if (w->json && type->kind != TYPE_INT)
		render_json_string(w->out, text);
	else
		fputs(type_is_stack(type) ? text : text_sanitize(text), w->out);
}

static void write_value(const struct writer *w, const struct type *type, const u8 *slot)
{
	if (type->kind == TYPE_TUPLE)
		write_tuple(w, type, slot);
	else if (type->kind == TYPE_RECORD)
		write_record(w, type, slot);
	else if (type->kind == TYPE_ARRAY)
		write_array(w, type, slot);
	else
		write_single(w, type, slot);
}

void render_json(FILE *out, struct renderer *renderer, const struct type *type, const void *value,
		 int indent)
{
	write_value(&(struct writer){ renderer, out, true, indent }, type, value);
}

char *render_composite(struct renderer *renderer, const struct type *type, const void *value,
		       int indent)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (out) {
		write_value(&(struct writer){ renderer, out, false, indent }, type, value);
		fclose(out);
	}
	return text ?: xdup_string("");
}

char *render_buffer(const struct type *type, const void *value, char style)
{
	const u8 *bytes = (const u8 *)value + sizeof(u64);
	u64 length = MIN(*(const u64 *)value, type->size);
	char *text = xcalloc(length + 1, strlen("\\x00")), *end = text;

	for (u64 i = 0; i < length; i++) {
		if (style == 'h')
			end += sprintf(end, "%s%02x", i ? " " : "", bytes[i]);
		else
			end += sprintf(end,
				       style != 'x' && isascii(bytes[i]) && isprint(bytes[i])
					       ? "%c"
					       : "\\x%02x",
				       bytes[i]);
	}
	return text;
}
