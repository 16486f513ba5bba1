/* A native method that leaves the frame pointer alone, so that no frame has its caller's. */
#include <unistd.h>

void Java_Waits_inNativeCode(void)
{
	for (;;)
		pause();
}
