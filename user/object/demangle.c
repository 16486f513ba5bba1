#include "object/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/cleanup.h"
#include "base/symbol.h"

/* Keeps out the rest of that library, which has its own xcalloc and basename. */
#define LIBIBERTY_H
#include <libiberty/demangle.h>

struct output {
	char text[SYMBOL_NAME_LIMIT + 1];
	size_t size;
	bool is_rust;
	jmp_buf full;
};

static bool is_clone_word(const char *word, size_t size)
{
	static const char *const words[] = { "cold",	   "constprop", "isra",	       "llvm",
					     "localalias", "lto_priv",	"specialized", "part",
					     "__uniq",	   "warm" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strlen(words[i]) == size && !memcmp(word, words[i], size))
			return true;
	}
	return false;
}

/* Only from the end, and only known words: the names of Go, Java and OCaml have dots too. */
static void drop_clone_suffixes(char *name)
{
	char *end = name + strlen(name), *dot;

	while ((dot = memrchr(name, '.', end - name)) && dot > name) {
		if (is_clone_word(dot + 1, end - dot - 1))
			*dot = 0;
		else if (!isdigit((unsigned char)dot[1]))
			break;
		end = dot;
	}
}

/* Back-references let a short name expand without end, and a jump is the only way to stop that. */
static void append(const char *text, size_t size, void *arg)
{
	struct output *output = arg;
	size_t taken = MIN(size, SYMBOL_NAME_LIMIT - output->size);

	if (taken)
		memcpy(output->text + output->size, text, taken);
	output->size += taken;
	/* Rust's demangler holds memory within a non-ASCII name, so wait for punctuation. */
	if (taken < size && (!output->is_rust || (size <= 2 && isascii(*text))))
		longjmp(output->full, 1);
}

/* libiberty counts through each lifetime of a "for<...>", also where it prints nothing. */
static bool has_absurd_binder(const char *name)
{
	for (const char *at = name + 1; (at = strchr(at, 'G')); at++) {
		size_t digits = 0;

		while (isalnum((unsigned char)at[1 + digits]))
			digits++;
		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[1 + digits] == '_')
			return true;
	}
	return false;
}

static bool expand(const char *name, int options, struct output *output)
{
	if (setjmp(output->full))
		return true;
	/* Rust first: its older names are valid C++ names too. */
	output->size = 0;
	output->is_rust = true;
	if (!(name[1] == 'R' && has_absurd_binder(name)) &&
	    rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
		return true;
	output->size = 0;
	output->is_rust = false;
	return cplus_demangle_v3_callback(name, options, append, output);
}

static char *demangle_with(const char *name, int options)
{
	AUTO_FREE char *plain = xdup(name, strnlen(name, SYMBOL_NAME_LIMIT));
	struct output output;

	drop_clone_suffixes(plain);
	if (plain[0] == '_' && expand(plain, options, &output) && output.size)
		return xdup(output.text, output.size);
	return TAKE(plain);
}

char *demangle(const char *name)
{
	return demangle_with(name, DMGL_NO_OPTS);
}

char *demangle_signature(const char *name)
{
	return demangle_with(name, DMGL_PARAMS | DMGL_ANSI);
}

bool is_clone_name(const char *name)
{
	AUTO_FREE char *plain = xdup_string(name);

	drop_clone_suffixes(plain);
	return strcmp(plain, name) != 0;
}
