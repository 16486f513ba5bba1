// Main > Outer > Middle > Leaf. Outer and Middle have no loop, so .NET keeps no frame pointer in them.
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
        return Leaf(n) + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Outer(long n)
    {
        return Middle(n) + n;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        while (true)
            Outer(20000);
    }
}
