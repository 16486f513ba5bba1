/* The terminal: taking it, giving it back however the program ends, and text in columns. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "export/calltree.h"

#define KEY_ESCAPE 27

/* Logs failures. It replaces the handlers of the signals that ask a program to stop. */
int screen_open(void);
void screen_close(void);
/* A signal asked to stop, or the terminal has gone. */
bool screen_must_close(void);

/* The next key without waiting, or 0. A character comes as it is, and a KEY_ code negated. */
int screen_key(void);

/* Attributes for text about a kind of frame, and for a box of that kind in the flame view. */
attr_t screen_ink(enum frame_kind kind);
attr_t screen_fill(enum frame_kind kind);
attr_t screen_fill_found(void);

enum screen_fit {
	FIT_LEFT, /* too long, it loses its end */
	FIT_RIGHT,
	FIT_END, /* on the left; a name that is too long loses its template arguments, then its
		    start */
};

/* Fills exactly `width` columns, or those of them that the screen has. */
void screen_put(int y, int x, int width, enum screen_fit fit, attr_t attributes, const char *text);
/* Writes at `*x`, and moves that past the text. */
void screen_append(int y, int *x, attr_t attributes, const char *fmt, ...) PRINTF_LIKE(4, 5);
