#include "kernel/uprobe_advice.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "kernel/probe_text.h"

#define PATTERN_LIMIT 6

static const struct language {
	const char *name;
	const char *vms[PATTERN_LIMIT], *sources[PATTERN_LIMIT];
} languages[] = {
	{ "Java",
	  { "java", "libjvm.so", "libjli.so", "libj9vm*.so", "libart.so" },
	  { "*.jar", "*.class", "*.java", "*.war" } },
	{ "Python", { "python", "python[23]*", "libpython[23]*" }, { "*.py", "*.pyc" } },
	{ "JavaScript", { "node", "nodejs", "libnode.so*" }, { "*.js", "*.mjs", "*.cjs", "*.ts" } },
	{ "Ruby", { "ruby", "ruby[0-9]*", "libruby*" }, { "*.rb" } },
};

static bool matches_any(const char *const patterns[PATTERN_LIMIT], const char *path)
{
	for (size_t i = 0; i < PATTERN_LIMIT && patterns[i]; i++) {
		if (probe_matches(patterns[i], basename(path)))
			return true;
	}
	return false;
}

static char *advise(const struct language *language)
{
	return xformat(
		"A uprobe cannot match a %s function, which is interpreted or compiled at run time and so has no machine code in a file. "
		"Probe a native function or system call that it calls, and read its frames in ustack; "
		"or sample it with `unspool record`; "
		"or use the VM's USDT probes, if `unspool trace -l -p PID 'usdt:*'` lists any",
		language->name);
}

char *uprobe_advice_for_vm(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
		if (matches_any(languages[i].vms, path))
			return advise(&languages[i]);
	}
	return NULL;
}

char *uprobe_advice_for_source(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
		if (matches_any(languages[i].sources, path))
			return advise(&languages[i]);
	}
	return NULL;
}
