"""The call chain of chain.c."""


def leaf(seed: int) -> int:
    for i in range(10000):
        seed = (seed * 31 + i) % 1000003
    return seed


def middle(seed: int) -> int:
    return leaf(seed) + 1


def outer(seed: int) -> int:
    return middle(seed) + 1


for number in range(600):
    outer(number)
