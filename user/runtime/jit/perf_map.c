#include "runtime/jit/perf_map.h"

#include <ctype.h>

#include "base/text.h"

static const u8 *skip_blanks(const u8 *at, const u8 *end)
{
	while (at < end && isblank(*at))
		at++;
	return at;
}

/* Reads a number and the blanks after it. strtoull() would take a sign, and needs a NUL. */
static bool take_hex(const u8 **text, const u8 *end, u64 *number)
{
	const u8 *at = *text, *digits;

	if (end - at > 2 && at[0] == '0' && tolower(at[1]) == 'x')
		at += 2;
	*number = 0;
	for (digits = at; at < end && isxdigit(*at) && !(*number >> 60); at++)
		*number = *number << 4 | (isdigit(*at) ? *at - '0' : tolower(*at) - 'a' + 10);
	*text = skip_blanks(at, end);
	return at > digits && (at == end || *text > at);
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(struct perf_map *map, const u8 *at, const u8 *end, u64 born)
{
	u64 start, size;

	at = skip_blanks(at + text_mark_size(at, end - at), end);
	while (end > at && isblank(end[-1]))
		end--;
	if (at == end)
		return NULL;
	if (memchr(at, 0, end - at))
		return "a NUL byte, as in UTF-16 or binary data";
	if (!take_hex(&at, end, &start) || !take_hex(&at, end, &size) || at == end)
		return "not `START SIZE NAME` with hexadecimal numbers";
	if (size && !code_bounds_valid(start, size))
		return "code of over 1 GiB, or outside user space";
	if (code_map_refuses(map->codes))
		return REASON_FULL;
	if (size)
		code_map_add(map->codes, NULL, start, size, born, (const char *)at, end - at);
	map->accepted++;
	return NULL;
}

static void end_line(struct perf_map *map, const u8 *at, const u8 *end, u64 position)
{
	const char *problem = "longer than 64 KiB";

	if (!map->overflown && end - at <= PERF_MAP_LINE_LIMIT)
		problem = add_line(map, at, end, tail_time_at(&map->tail, position));
	map->line++;
	map->overflown = false;
	if (problem)
		skipped_add(&map->skipped, map->line, problem);
}

static size_t take_lines(void *arg, const u8 *data, size_t size, u64 position)
{
	const u8 *at = data, *limit = data + size, *end;
	struct perf_map *map = arg;

	for (;; at = end + 1) {
		/* A writer whose file was truncated goes on at its old offset, after a hole. */
		while (at < limit && !*at)
			at++;
		for (end = at; end < limit && *end != '\n' && *end != '\r';)
			end++;
		if (end == limit)
			break;
		if (!map->after_cr || end > at || *end == '\r' || map->overflown)
			end_line(map, at, end, position + (end + 1 - data));
		map->after_cr = *end == '\r';
	}
	map->overflown |= limit - at > PERF_MAP_LINE_LIMIT;
	return map->overflown ? size : (size_t)(at - data);
}

/* The code of earlier lines keeps its names until other code is put in its place. */
static void restart(void *arg)
{
	struct perf_map *map = arg;

	map->line = 0;
	map->after_cr = map->overflown = false;
}

static const struct tail_reader reader = { take_lines, restart, .ignores_zeros = true };

void perf_map_init(struct perf_map *map, struct code_map *codes, int fd, u64 since)
{
	*map = (struct perf_map){ .codes = codes };
	tail_init(&map->tail, codes, fd, since);
}

void perf_map_deinit(struct perf_map *map)
{
	tail_deinit(&map->tail);
}

int perf_map_poll(struct perf_map *map)
{
	return tail_poll(&map->tail, &reader, map);
}

void perf_map_finish(struct perf_map *map)
{
	vec_push(&map->tail.pending, '\n');
	take_lines(map, map->tail.pending.items, map->tail.pending.count, map->tail.offset);
	map->tail.pending.count = 0;
}

void perf_map_replace(struct perf_map *map, int fd)
{
	tail_replace(&map->tail, fd, &reader, map);
}

void perf_map_warn(struct perf_map *map, const char *path)
{
	skipped_warn(&map->skipped, path, "line", "line %llu");
}
