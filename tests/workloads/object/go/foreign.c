/* The C half of foreign.go. */
void callback(void);

static volatile unsigned long sink;

__attribute__((noinline)) void spin_in_c(void)
{
	for (int i = 0; i < 100000; i++)
		sink += i;
}

void through_c(void)
{
	spin_in_c();
	callback();
	sink++;
}
