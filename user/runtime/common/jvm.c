#include "runtime/common/jvm.h"

#include <ctype.h>
#include <string.h>

/* glibc's struct pthread begins at the thread pointer, and holds the first 32 keys' values. */
#define PTHREAD_WORDS 256

/* Cuts off `mark` and a number after it, where they end the name. */
static bool cut_number(char *name, const char *mark, int (*is_digit)(int))
{
	char *end = name + strlen(name), *digits = end;
	size_t size = strlen(mark);

	while (digits > name && is_digit((unsigned char)digits[-1]))
		digits--;
	if (digits == end || (size_t)(digits - name) <= size ||
	    memcmp(digits - size, mark, size) != 0)
		return false;
	*(digits - size) = '\0';
	return true;
}

void jvm_tidy_class_name(char *name)
{
	char *lambda;

	/* A hidden class ends in its address; up to JDK 20 a lambda's is numbered too. */
	if (!cut_number(name, "+0x", isxdigit) && !cut_number(name, "/0x", isxdigit))
		cut_number(name, "/", isdigit);
	lambda = strstr(name, "$$Lambda$");
	if (lambda)
		cut_number(lambda, "$", isdigit);
	for (; *name; name++)
		*name = (char)(*name == '/' ? '.' : *name);
}

u16 jvm_find_key_slot(struct reader *reader, u64 pthread, u64 value)
{
	u64 words[PTHREAD_WORDS];

	if (!value || reader_read(reader, pthread, words, sizeof(words)))
		return 0;
	/* A key's value follows its generation, an odd number. The thread's argument does not. */
	for (size_t i = 1; i < PTHREAD_WORDS; i++) {
		if (words[i] == value && words[i - 1] < 0x10000 && words[i - 1] & 1)
			return i * sizeof(u64);
	}
	return 0;
}
