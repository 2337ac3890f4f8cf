function hotFunction(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}
for (let round = 0; round < 600; round++) hotFunction(100000);
