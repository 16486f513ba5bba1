/* A program's own count of the calls that it makes, which it prints as "NAME CALLS RETURNS SUM". */
#pragma once

#include <stdio.h>
#include <string.h>

#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif

struct tally {
	const char *name;
	long calls, returns, sum;
};

static struct tally tallies[64];

static struct tally *tally_of(const char *name)
{
	struct tally *tally = tallies;

	while (tally->name && strcmp(tally->name, name) != 0)
		tally++;
	tally->name = name;
	return tally;
}

static int tally_return(const char *name, int value)
{
	tally_of(name)->returns++;
	tally_of(name)->sum += value;
	return value;
}

#define CALL(function, ...)                                                                        \
	(tally_of(#function)->calls++, tally_return(#function, function(__VA_ARGS__)))

static void print_tallies(void)
{
	for (const struct tally *tally = tallies; tally->name; tally++)
		printf("%s %ld %ld %ld\n", tally->name, tally->calls, tally->returns, tally->sum);
}
