/* The native code of the leaking servers. It forgets 1 KB at each call, and frees much more. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "../native/spin.h"

FRAME static char *new_context(void)
{
	return malloc(1024);
}

FRAME static long signature_of(const char *text)
{
	char *context = new_context(), *scratch = malloc(20000);
	long sum = snprintf(context, 1024, "%s", text) + snprintf(scratch, 20000, "%s", context);

	free(scratch);
	return sum;
}
