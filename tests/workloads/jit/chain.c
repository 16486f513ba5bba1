/* For lli: main > outer > middle > leaf, with frames of different sizes and no frame pointers. */
long write(int fd, const void *data, unsigned long size);

#define FUNCTION __attribute__((noinline, disable_tail_calls))

FUNCTION long leaf(long n)
{
	volatile long sum = 0;

	for (long i = 0; i < n; i++)
		sum += i;
	return sum;
}

FUNCTION long middle(long n)
{
	volatile long buffer[100];

	buffer[n % 100] = n;
	return leaf(n) + buffer[n % 100];
}

FUNCTION long outer(long n)
{
	return middle(n) + middle(n + 1) * n;
}

int main(int argc, char **argv)
{
	(void)argv;
	write(1, "ready\n", 6);
	for (;;)
		outer(argc + 300);
}
