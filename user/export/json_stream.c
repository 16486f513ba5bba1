#include "export/json_stream.h"

#include "export/summary.h"

#define MOST_DIGITS 20	/* of a u64 */
#define REPEAT_BATCH 64 /* items that are copied at once */

void stream_flush(struct json_stream *out)
{
	fwrite(out->buffer, 1, out->used, out->file);
	out->used = 0;
}

void stream_number(struct json_stream *out, u64 number)
{
	size_t digits = 1;
	char *at;

	if (sizeof(out->buffer) - out->used < MOST_DIGITS)
		stream_flush(out);
	for (u64 power = 10; digits < MOST_DIGITS && number >= power; power *= 10)
		digits++;
	out->used += digits;
	at = out->buffer + out->used;
	for (; number >= 10; number /= 10)
		*--at = '0' + number % 10;
	*--at = '0' + number;
}

void stream_repeat(struct json_stream *out, const char *json, size_t count)
{
	AUTO_FREE char *item = xformat(",%s", json);
	size_t size = strlen(item), batch = MIN(count, REPEAT_BATCH);
	AUTO_FREE char *items = xcalloc(batch * size + 1, 1);

	if (!count)
		return;
	for (size_t i = 0; i < batch; i++)
		strcpy(items + i * size, item);
	stream_raw(out, json);
	for (size_t left = count - 1; left; left -= MIN(left, batch))
		stream_bytes(out, items, MIN(left, batch) * size);
}

static bool needs_no_escape(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

void stream_string(struct json_stream *out, const char *text)
{
	size_t length = 0;

	while (needs_no_escape(text[length]))
		length++;
	if (text[length]) {
		stream_value(out, json_text(text), JSON_ENCODE_ANY);
		return;
	}
	stream_raw(out, "\"");
	stream_bytes(out, text, length);
	stream_raw(out, "\"");
}

static int take_piece(const char *bytes, size_t size, void *out)
{
	stream_bytes(out, bytes, size);
	return 0;
}

void stream_value(struct json_stream *out, json_t *value, size_t flags)
{
	json_dump_callback(value, take_piece, out, JSON_COMPACT | flags);
	json_decref(value);
}
