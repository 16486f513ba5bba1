/* A 32-bit program that spins for ever. It has no libc, so that none needs to be installed. */
void _start(void)
{
	for (;;)
		;
}
