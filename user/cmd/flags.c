#include "cmd/flags.h"

#include "base/cleanup.h"

static void list_flag(const struct flag *flag, const struct flag_group **opens, flag_list *out)
{
	vec_for_each(earlier, out) {
		if (earlier->flag->id == flag->id)
			return;
	}
	vec_push(out, { flag, *opens });
	*opens = NULL;
}

void flags_list(const struct flag_group *const *groups, flag_list *out)
{
	static const struct flag help = { 'h', "help", .help = "Show this command's help." };
	const struct flag_group *opens = NULL;

	for (; *groups; groups++) {
		if (groups[0]->title)
			opens = groups[0];
		for (const struct flag *flag = groups[0]->flags; flag->id; flag++)
			list_flag(flag, &opens, out);
		if (!groups[1] || groups[1]->title)
			list_flag(&help, &opens, out);
	}
}

const char *flag_choice(const struct flag *flag, size_t index)
{
	if (flag->choice_at)
		return flag->choice_at(index);
	return flag->choices ? flag->choices[index] : NULL;
}

char *flag_choices(const struct flag *flag, const char *between, const char *last)
{
	char *text = xdup_string(flag_choice(flag, 0) ?: "");

	for (size_t i = 1; *text && flag_choice(flag, i); i++) {
		AUTO_FREE char *before = text;

		text = xformat("%s%s%s", before, flag_choice(flag, i + 1) ? between : last,
			       flag_choice(flag, i));
	}
	return text;
}

char *flag_help(const struct flag *flag)
{
	const char *mark = strstr(flag->help, "{}");
	AUTO_FREE char *choices = flag_choices(flag, ", ", " or ");

	if (!mark)
		return xdup_string(flag->help);
	return xformat("%.*s%s%s", (int)(mark - flag->help), flag->help, choices, mark + 2);
}
