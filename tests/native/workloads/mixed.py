"""Calls, dictionaries, strings and garbage. The argument scales the work."""
import sys


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


total = 0
for round_number in range(int(sys.argv[1])):
    counts: dict[str, int] = {}
    for index in range(10000):
        word = f"{index * 7919 % 1009}:{round_number}"
        counts[word] = counts.get(word, 0) + 1
    total += fib(22) + len(",".join(sorted(counts))) + sum(x * x for x in range(20000))
print(total)
