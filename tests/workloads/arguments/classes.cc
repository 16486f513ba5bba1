// Calls methods, and functions that take classes. A parameter named vN has the value N.
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define USE(value) ({ __asm__ volatile("" : : "g"(value) : "memory"); })

namespace shop
{
enum class Size : unsigned char {
	small,
	large = 200
};

struct Base {
	long id = 7, shadowed = 1;
};

struct Empty {
};

// Its constructor leaves it trivial to copy, so it travels in a register.
struct Plain {
	explicit Plain(long value) : value(value)
	{
	}
	Plain(const Plain &) = default;
	long value;
};

// These two travel by their addresses, and so does what holds one of them.
struct Owner {
	~Owner()
	{
		USE(this);
	}
	long value;
};

struct Copied {
	explicit Copied(long value) : value(value)
	{
	}
	Copied(const Copied &other) : value(other.value)
	{
		USE(this);
	}
	long value;
};

struct Holder {
	Owner owner;
};

struct Table : Empty, Base {
	static int tables;
	long shadowed = 2;

	KEPT void insert(const Base &row, int &count, Size size)
	{
		USE(this), USE(&row), USE(&count), USE(size);
	}
	KEPT void find(int v1)
	{
		USE(this), USE(v1);
	}
	KEPT void find(const char *key, long v2)
	{
		USE(this), USE(key), USE(v2);
	}
	KEPT Owner take(long v1)
	{
		return Owner{ id + v1 };
	}
};

KEPT void by_value(Empty empty, long v1, Plain plain, Owner owner, Copied copied, Holder holder,
		   long v2)
{
	USE(&empty), USE(v1), USE(&plain), USE(&owner), USE(&copied), USE(&holder), USE(&v2);
}
} // namespace shop

int main()
{
	shop::Table table;
	char key[] = "key";
	int count = 12;

	table.insert(shop::Base{ 8, 0 }, count, shop::Size::large);
	table.find(1);
	table.find(key, 2);
	table.take(1);
	by_value({}, 1, shop::Plain(21), shop::Owner{ 22 }, shop::Copied(23),
		 shop::Holder{ { 24 } }, 2);
}
