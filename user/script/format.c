#include "script/format.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define MAX_FLAGS 5
#define MAX_WIDTH_DIGITS 4
#define SPECIFICATION_SIZE 32

static const char *skip(const char *at, const char *characters, size_t most)
{
	return at + MIN(strspn(at, characters), most);
}

/* Parses what follows a %, and returns its end. */
static const char *parse_conversion(struct script *script, const char *start, u32 position,
				    struct format_piece *piece)
{
	const char *at = skip(skip(start, "-+ #0", MAX_FLAGS), DIGITS, MAX_WIDTH_DIGITS);

	if (*at == '.')
		at = skip(at + 1, DIGITS, MAX_WIDTH_DIGITS);
	piece->text = script_strndup(script, start, at - start);
	piece->bits = starts_with(at, "hh") ? 8 : *at == 'h' ? 16 : strspn(at, "lzjt") ? 64 : 32;
	at = skip(at, "hlzjt", 2);
	if (starts_with(at, "gr"))
		script_fail(script, position, "bpftrace's %%gr is not supported");
	else if (!*at || !strchr("diuoxXcpsr", *at))
		script_fail(script, position,
			    "expected one of d, i, u, o, x, X, c, p, s, r or %% after '%%%.*s'",
			    (int)(at - start), start);
	else
		piece->conversion = *at++;
	if (piece->conversion == 'r' && (*at == 'x' || *at == 'h'))
		piece->style = *at++;
	return at;
}

const struct format_piece *format_parse(struct script *script, const char *format, u32 position)
{
	struct format_piece *first = NULL, **tail = &first;

	do {
		struct format_piece *piece = script_alloc(script, sizeof(*piece));

		if (starts_with(format, "%%")) {
			piece->text = "%";
			format += 2;
		} else if (*format == '%') {
			format = parse_conversion(script, format + 1, position, piece);
		} else {
			piece->text = script_strndup(script, format, strcspn(format, "%"));
			format += strlen(piece->text);
		}
		*tail = piece;
		tail = &piece->next;
	} while (*format && !script->error);
	return first;
}

char *format_string(const struct format_piece *piece, const char *text)
{
	char specification[SPECIFICATION_SIZE];

	snprintf(specification, sizeof(specification), "%%%ss", piece->text);
	return xformat(specification, text);
}

char *format_number(const struct format_piece *piece, u64 value)
{
	bool is_signed = piece->conversion == 'd' || piece->conversion == 'i';
	char text[SPECIFICATION_SIZE] = { (char)value };

	if (piece->conversion == 'c')
		return format_string(piece,
				     isprint((u8)value) || strspn(text, "\n\t") ? text : "?");
	if (piece->conversion == 'p') {
		snprintf(text, sizeof(text), value ? "%#llx" : "(nil)", value);
		return format_string(piece, text);
	}
	snprintf(text, sizeof(text), "%%%sll%c", piece->text, piece->conversion);
	return xformat(text, extend_bits(value, piece->bits, is_signed));
}
