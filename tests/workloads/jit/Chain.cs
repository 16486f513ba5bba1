// Main > Outer > Middle > Leaf. Each has a loop, since .NET keeps no frame pointer in an optimized
// method that is only a call or two, and a perf map has nothing else to walk by.
using System;
using System.Runtime.CompilerServices;

static class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Leaf(long n)
    {
        long sum = 0;
        for (long i = 0; i < n; i++)
            sum = (sum + ((i * i) ^ sum)) & 0xffff;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Middle(long n)
    {
        long sum = 0;
        for (long i = 0; i < n; i += 10000)
            sum += Leaf(n);
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Outer(long n)
    {
        long sum = 0;
        for (long i = 0; i < n; i += 10000)
            sum += Middle(n);
        return sum;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        while (true)
            Outer(20000);
    }
}
