#include "tui/screen.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <termios.h>
#include <wchar.h>
#include <wctype.h>

#include "base/log.h"
#include "os/stop_signals.h"
#include "tui/terminals.h"

#define ESCAPE_DELAY_MS 25
#define KINDS KIND_COUNT
#define FOUND KINDS
#define INK_PAIRS 1
#define FILL_PAIRS (INK_PAIRS + KINDS + 1)

/* A process has one terminal, and signal handlers can reach nothing else. */
static struct {
	SCREEN *screen;
	struct termios before;
	char farewell[256]; /* the sequences that undo what curses did */
	bool coloured;
} terminal;

/* endwin() is not safe in a handler, least of all after a crash. */
static void on_fatal(int number)
{
	if (terminal.screen) {
		UNUSED ssize_t written =
			write(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));

		tcsetattr(STDIN_FILENO, TCSANOW, &terminal.before);
	}
	raise(number);
}

static void catch_signals(void)
{
	static const int fatal[] = { SIGSEGV, SIGBUS,  SIGABRT, SIGILL, SIGFPE,
				     SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	static const char *const undo[] = { "sgr0", "rmkx", "cnorm", "rmcup" };

	for (size_t i = 0; i < ARRAY_SIZE(undo); i++) {
		size_t used = strlen(terminal.farewell);
		const char *sequence = tigetstr(undo[i]) ?: "";

		snprintf(terminal.farewell + used, sizeof(terminal.farewell) - used, "%.*s",
			 (int)strcspn(sequence, "$"), sequence); /* without its padding */
	}
	stop_signals_catch();
	stop_signals_add(SIGHUP);
	stop_signals_add(SIGQUIT);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		sigaction(fatal[i],
			  &(struct sigaction){ .sa_handler = on_fatal, .sa_flags = SA_RESETHAND },
			  NULL);
}

static void choose_colours(void)
{
	/* By enum frame_kind, then FOUND: of 8 colours, and of 256 for text and for a box. */
	static const short colours[KINDS + 1][3] = {
		{ COLOR_WHITE, 245, 250 },  { COLOR_RED, 167, 216 },
		{ COLOR_YELLOW, 172, 221 }, { COLOR_GREEN, 71, 114 },
		{ COLOR_GREEN, 142, 186 },  { COLOR_BLUE, 69, 111 },
		{ COLOR_CYAN, 37, 116 },    { COLOR_MAGENTA, 140, 183 },
		{ COLOR_YELLOW, 178, 228 }, { COLOR_MAGENTA, 207, 207 },
	};
	const char *no_colour = getenv("NO_COLOR");

	terminal.coloured = has_colors() && !(no_colour && *no_colour);
	if (!terminal.coloured)
		return;
	start_color();
	use_default_colors();
	for (int kind = 0; kind <= FOUND; kind++) {
		bool rich = COLORS >= 256;

		init_pair(INK_PAIRS + kind, colours[kind][rich ? 1 : 0], -1);
		init_pair(FILL_PAIRS + kind, rich ? 16 : COLOR_BLACK, colours[kind][rich ? 2 : 0]);
	}
}

static SCREEN *open_built_in_terminal(void)
{
	AUTO_FREE char *name = NULL, *description = NULL;

	if (!terminals_find(getenv("TERM") ?: "", &name, &description))
		return NULL;
	/* ncurses takes a description in the place of a folder. */
	setenv("TERMINFO", description, true);
	return newterm(name, stdout, stdin);
}

int screen_open(void)
{
	/* Names are UTF-8, and in a container LANG is seldom set. */
	setlocale(LC_CTYPE, "C.UTF-8");
	tcgetattr(STDIN_FILENO, &terminal.before);
	terminal.screen = newterm(NULL, stdout, stdin) ?: open_built_in_terminal();
	if (!terminal.screen || !tigetstr("cup")) {
		screen_close();
		return log_failure(
			-ENOTTY,
			"cannot draw on the terminal type '%s'; set TERM=xterm, or use --once",
			getenv("TERM") ?: "");
	}
	atexit(screen_close);
	catch_signals();
	choose_colours();
	cbreak();
	noecho();
	nonl();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	return 0;
}

void screen_close(void)
{
	SCREEN *screen = TAKE(terminal.screen);

	if (screen) {
		endwin();
		delscreen(screen);
	}
}

bool screen_must_close(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return stop_signals_count() || poll(&input, 1, 0) > 0;
}

int screen_key(void)
{
	wint_t key;
	int kind = get_wch(&key);

	if (kind == ERR)
		return 0;
	return kind == KEY_CODE_YES ? -(int)key : (int)key;
}

attr_t screen_ink(enum frame_kind kind)
{
	return terminal.coloured ? COLOR_PAIR(INK_PAIRS + kind) : A_NORMAL;
}

attr_t screen_fill(enum frame_kind kind)
{
	return terminal.coloured ? COLOR_PAIR(FILL_PAIRS + kind) : A_NORMAL;
}

attr_t screen_fill_found(void)
{
	return terminal.coloured ? COLOR_PAIR(FILL_PAIRS + FOUND) : A_BOLD | A_UNDERLINE;
}

/* To free. What the terminal could not be trusted to place becomes '?'. */
static wchar_t *widen(const char *text, int *columns)
{
	wchar_t *wide = xcalloc(strlen(text) + 1, sizeof(*wide));

	if (mbstowcs(wide, text, strlen(text) + 1) == (size_t)-1)
		wide[0] = 0;
	*columns = 0;
	for (wchar_t *at = wide; *at; at++) {
		if (wcwidth(*at) < 0)
			*at = '?';
		*columns += wcwidth(*at);
	}
	return wide;
}

/* Replaces what each outermost <...> after a word holds by an ellipsis. */
static void drop_template_arguments(wchar_t *text, int *columns)
{
	wchar_t *to = text;

	for (const wchar_t *from = text; *from; from++) {
		const wchar_t *end = from + 1;
		int depth = *from == '<' && to > text && iswalnum(to[-1]);

		*to++ = *from;
		for (; depth && *end; end++)
			depth += (*end == '<') - (*end == '>');
		if (!depth && end - from > 3) {
			*to++ = L'…';
			from = end - 2;
		}
	}
	*to = 0;
	*columns = wcswidth(text, to - text);
}

void screen_put(int y, int x, int width, enum screen_fit fit, attr_t attributes, const char *text)
{
	int columns;
	AUTO_FREE wchar_t *wide = widen(text, &columns);
	wchar_t *start = wide, *end;
	bool cut;

	width = MIN(width, COLS - x);
	if (width <= 0 || y < 0 || y >= LINES)
		return;
	if (columns > width && fit == FIT_END)
		drop_template_arguments(wide, &columns);
	end = wide + wcslen(wide);
	cut = columns > width;
	while (cut && columns >= width)
		columns -= wcwidth(fit == FIT_END ? *start++ : *--end);
	attrset(attributes);
	mvprintw(y, x, "%*s", width, "");
	move(y, fit == FIT_RIGHT && !cut ? x + width - columns : x);
	if (cut && fit == FIT_END)
		addwstr(L"…");
	addnwstr(start, end - start);
	if (cut && fit != FIT_END)
		addwstr(L"…");
}

void screen_append(int y, int *x, attr_t attributes, const char *fmt, ...)
{
	char text[1024];
	va_list args;
	int columns;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	free(widen(text, &columns));
	screen_put(y, *x, columns, FIT_LEFT, attributes, text);
	*x += columns;
}
