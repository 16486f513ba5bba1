/*
 * Draws an SVG picture from the top down. It has no script, style sheet or link, so it looks the
 * same in an <img>, a wiki and a converter. All text may hold any bytes.
 */
#pragma once

#include <stdio.h>

#include "types.h"

#define CANVAS_WIDTH 1200 /* in pixels, between the margins */
#define CANVAS_ROW 16
/* Renderers that use cairo refuse a picture of more than 32,767 pixels. */
#define CANVAS_MOST_ROWS 2000

struct canvas {
	FILE *file; /* in memory, since a picture begins with its height */
	char *body;
	size_t size;
	u32 y;	      /* where the next line or graph goes */
	u32 legend_x; /* where the next entry of the legend goes */
};

/* The canvas must not move between these. The second writes the picture and frees the rest. */
void canvas_begin(struct canvas *canvas, const char *heading);
void canvas_finish(struct canvas *canvas, FILE *file);

/* A paragraph, which breaks at newlines and where it is too long. */
void canvas_text(struct canvas *canvas, const char *text);
void canvas_subheading(struct canvas *canvas, const char *text);
/* The first entry begins a line, and the others follow on it. Colours are 0xRRGGBB. */
void canvas_legend(struct canvas *canvas, u32 colour, const char *text);

struct canvas_box {
	double x, width; /* in pixels */
	u32 row;	 /* counted from the canvas's `y` */
	u32 colour;
	const char *name;    /* shown as far as it fits */
	const char *figures; /* follow the name in the tooltip */
};

void canvas_box(struct canvas *canvas, const struct canvas_box *box);
/* Moves below the rows of boxes that were drawn. */
void canvas_skip_rows(struct canvas *canvas, u32 rows);

/* The hue is in degrees, and the others are in percent. */
u32 colour_from_hsl(double hue, double saturation, double lightness);
