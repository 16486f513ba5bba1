// Functions whose names and lines the tests know. It is never run.
#include <cstdlib>

extern "C" void probe(int line);

namespace shop
{

struct Cart {
	__attribute__((always_inline)) void add() const
	{
		probe(__LINE__); // line 12
	}
};

template <typename T> __attribute__((always_inline)) inline void fill(const T &cart)
{
	cart.add(); // line 18
}

__attribute__((noinline)) static int hidden(int count)
{
	fill(Cart()); // line 23
	return count * 3;
}

int visible(int count)
{
	if (count < 0)
		abort();
	return hidden(count) + 1;
}

} // namespace shop

extern "C" {
int counter = 7;
}
