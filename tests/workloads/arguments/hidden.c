/* A struct that passing.c knows only by its name. */
struct hidden {
	long padding, secret;
};

struct hidden *make_hidden(void)
{
	static struct hidden hidden = { 0, 99 };

	return &hidden;
}
