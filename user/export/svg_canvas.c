#include "export/svg_canvas.h"

#include <ctype.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"

#define MARGIN 12
#define LINE 18
#define PADDING 3 /* between a box's edge and its name */
/*
 * Nothing can measure text here, so it is set in a font of fixed width. The common ones advance by
 * 0.55 to 0.61 of their size.
 */
#define FONTS "'DejaVu Sans Mono',Menlo,Consolas,'Liberation Mono',monospace"
#define ADVANCE 0.61
#define NAME_SIZE 11
#define TEXT_SIZE 12
#define HEADING_SIZE 16
#define SHORTEST_LABEL 3
#define LONGEST_TOOLTIP 400

static size_t character_size(const char *at)
{
	u8 first = *at;

	return first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

/* East Asian characters and emoji are twice as wide. All of them take three bytes or more. */
static size_t character_columns(const char *at)
{
	return character_size(at) > 2 ? 2 : 1;
}

/* How many bytes of valid UTF-8 fit in `columns`. */
static size_t fitting(const char *text, size_t columns)
{
	const char *at = text;

	for (; *at && character_columns(at) <= columns; at += character_size(at))
		columns -= character_columns(at);
	return at - text;
}

static bool fits(const char *text, size_t columns)
{
	return !text[fitting(text, columns)];
}

static size_t columns_in(double pixels, int font_size)
{
	return fmin(fmax(pixels, 0), CANVAS_WIDTH) / (font_size * ADVANCE);
}

/* `text` has been through text_sanitize(), which leaves two characters that XML forbids. */
static void put_escaped(FILE *file, const char *text, size_t size)
{
	for (const char *at = text; at < text + size; at += character_size(at)) {
		if (*at == '<')
			fputs("&lt;", file);
		else if (*at == '>')
			fputs("&gt;", file);
		else if (*at == '&')
			fputs("&amp;", file);
		else if (starts_with(at, "\xef\xbf\xbe") || starts_with(at, "\xef\xbf\xbf"))
			fputc('?', file);
		else
			fwrite(at, 1, character_size(at), file);
	}
}

static void put_cut(FILE *file, const char *text, size_t columns)
{
	bool whole = fits(text, columns);

	put_escaped(file, text, fitting(text, whole ? columns : columns - 1));
	if (!whole)
		fputs("…", file);
}

/* Of "java.util.HashMap.get", the package says least. Gives what follows it, or the whole name. */
static const char *without_package(const char *name)
{
	const char *rest = name;

	while (islower((u8)*rest)) {
		rest += strspn(rest, "abcdefghijklmnopqrstuvwxyz0123456789_");
		if (*rest++ != '.')
			return name;
	}
	return isupper((u8)*rest) ? rest : name;
}

static void put_heading(struct canvas *canvas, const char *text, int size)
{
	AUTO_FREE char *clean = text_sanitize(xdup_string(text));

	canvas->y += size + 8;
	fprintf(canvas->file, "<text x=\"%d\" y=\"%u\" font-size=\"%d\" font-weight=\"bold\">",
		MARGIN, canvas->y - 6, size);
	put_cut(canvas->file, clean, columns_in(CANVAS_WIDTH, size));
	fputs("</text>\n", canvas->file);
}

void canvas_begin(struct canvas *canvas, const char *heading)
{
	*canvas = (struct canvas){ .y = MARGIN / 2 };
	canvas->file = open_memstream(&canvas->body, &canvas->size);
	if (!canvas->file)
		abort();
	put_heading(canvas, heading, HEADING_SIZE);
}

void canvas_finish(struct canvas *canvas, FILE *file)
{
	u32 width = CANVAS_WIDTH + 2 * MARGIN, height = canvas->y + MARGIN;

	fclose(canvas->file);
	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
		"viewBox=\"0 0 %u %u\" font-family=\"" FONTS
		"\" font-size=\"%d\" fill=\"#1b1f27\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
		width, height, width, height, NAME_SIZE);
	fwrite(canvas->body, 1, canvas->size, file);
	fputs("</svg>\n", file);
	free(canvas->body);
}

void canvas_subheading(struct canvas *canvas, const char *text)
{
	put_heading(canvas, text, TEXT_SIZE + 1);
}

static void put_line(struct canvas *canvas, u32 x, const char *text, size_t size)
{
	fprintf(canvas->file, "<text x=\"%u\" y=\"%u\" font-size=\"%d\" fill=\"#4a5261\">", x,
		canvas->y - 5, TEXT_SIZE);
	put_escaped(canvas->file, text, size);
	fputs("</text>\n", canvas->file);
}

void canvas_text(struct canvas *canvas, const char *text)
{
	AUTO_FREE char *copy = xdup_string(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		for (text_sanitize(line); *line; line += strspn(line, " ")) {
			size_t size = fitting(line, columns_in(CANVAS_WIDTH, TEXT_SIZE));
			const char *space = line[size] ? memrchr(line, ' ', size) : NULL;

			size = space ? (size_t)(space - line) : size;
			canvas->y += LINE;
			put_line(canvas, MARGIN, line, size);
			line += size;
		}
	}
}

void canvas_legend(struct canvas *canvas, u32 colour, const char *text)
{
	const u32 swatch = 10, gap = 4;
	AUTO_FREE char *clean = text_sanitize(xdup_string(text));

	if (!canvas->legend_x) {
		canvas->legend_x = MARGIN;
		canvas->y += LINE;
	}
	fprintf(canvas->file,
		"<rect x=\"%u\" y=\"%u\" width=\"%u\" height=\"%u\" fill=\"#%06x\"/>\n",
		canvas->legend_x, canvas->y - swatch - gap, swatch, swatch, colour);
	canvas->legend_x += swatch + gap;
	put_line(canvas, canvas->legend_x, clean, strlen(clean));
	canvas->legend_x += (strlen(clean) + 2) * TEXT_SIZE * ADVANCE;
}

void canvas_box(struct canvas *canvas, const struct canvas_box *box)
{
	AUTO_FREE char *name = text_sanitize(xdup_string(box->name));
	AUTO_FREE char *figures = text_sanitize(xdup_string(box->figures));
	size_t columns = columns_in(box->width - 1.5 * PADDING, NAME_SIZE);
	u32 y = canvas->y + PADDING + box->row * CANVAS_ROW;
	double gap = box->width > 2 ? 0.5 : 0;
	FILE *file = canvas->file;

	fputs("<g><title>", file);
	put_cut(file, name, LONGEST_TOOLTIP);
	fputs(" (", file);
	put_escaped(file, figures, strlen(figures));
	fprintf(file,
		")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>",
		MARGIN + box->x, y, box->width - gap, CANVAS_ROW - 1, box->colour);
	if (columns >= SHORTEST_LABEL) {
		fprintf(file, "<text x=\"%.1f\" y=\"%u\">", MARGIN + box->x + PADDING,
			y + NAME_SIZE);
		put_cut(file, fits(name, columns) ? name : without_package(name), columns);
		fputs("</text>", file);
	}
	fputs("</g>\n", file);
}

void canvas_skip_rows(struct canvas *canvas, u32 rows)
{
	canvas->y += rows * CANVAS_ROW + 2 * PADDING;
}

u32 colour_from_hsl(double hue, double saturation, double lightness)
{
	static const int twelfths[] = { 0, 8,
					4 }; /* of the colour wheel, for red, green and blue */
	double middle = lightness / 100, reach = saturation / 100 * fmin(middle, 1 - middle);
	u32 colour = 0;

	for (size_t i = 0; i < ARRAY_SIZE(twelfths); i++) {
		double place = fmod(twelfths[i] + hue / 30, 12);
		double level = middle - reach * fmax(fmin(fmin(place - 3, 9 - place), 1), -1);

		colour = colour << 8 | (u32)lround(255 * level);
	}
	return colour;
}
