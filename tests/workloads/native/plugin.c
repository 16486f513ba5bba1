/*
 * A library that is built twice. The two have their code at the same offsets but differ in NAME
 * and in the size of its frame, so using one for the other gives a wrong name or a wrong caller.
 */
#include "spin.h"

FRAME static void NAME(long milliseconds)
{
	char local[FRAME_SIZE];

	__asm__ volatile("" : : "r"(local) : "memory");
	spin(milliseconds);
}

void plugin_entry(long milliseconds)
{
	NAME(milliseconds);
}
