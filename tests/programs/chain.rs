// The call chain of chain.c, with plenty of inlining in its leaf.
use std::collections::BTreeMap;
use std::time::Instant;

#[inline(never)]
fn leaf(seed: u64) -> u64 {
    let map: BTreeMap<u64, u64> = (0..300).map(|i| (i * seed % 977, i)).collect();
    map.iter().filter(|(k, _)| *k % 3 == 0).map(|(k, v)| k * v).sum()
}

#[inline(never)]
fn middle(seed: u64) -> u64 {
    leaf(seed) + 1
}

#[inline(never)]
fn outer(seed: u64) -> u64 {
    middle(seed) % 1000 + 1
}

fn main() {
    let (start, mut seed) = (Instant::now(), 1);
    while start.elapsed().as_millis() < 300 {
        seed = outer(seed);
    }
    std::process::exit((seed == 0) as i32);
}
