// The call chain of chain.c.
function leaf(seed) {
  for (let i = 0; i < 50000; i++) seed = (seed * 31 + i) % 1000003;
  return seed;
}
function middle(seed) { return leaf(seed) + 1; }
function outer(seed) { return middle(seed) + 1; }

for (let round = 0, seed = 1; round < 1000; round++) seed = outer(seed);
