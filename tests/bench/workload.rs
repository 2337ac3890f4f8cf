// Something for rustc to compile: a few of the library's containers, each for several types.
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;

fn exercise<T: Clone + Debug + Hash + Ord>(make: fn(usize) -> T) {
    let mut items: Vec<T> = std::env::args().map(|word| make(word.len())).collect();
    let mut ordered: BTreeMap<_, _> = items.iter().cloned().zip(0..).collect();
    let hashed: HashMap<_, _> = items.iter().cloned().zip(0..).collect();
    let queue: VecDeque<_> = items.iter().cloned().collect();
    let heap: BinaryHeap<_> = items.iter().cloned().collect();

    items.sort_unstable();
    ordered.retain(|key, _| hashed[key] % 2 == 0);
    let common = &queue.into_iter().collect::<BTreeSet<_>>() & &items.into_iter().collect();
    println!("{:?} {:?} {:?}", ordered, common, heap.into_sorted_vec());
}

fn main() {
    exercise(|n| n);
    exercise(|n| n.to_string());
    exercise(|n| (n as u8, vec![n]));
    exercise(|n| Some([n as i16; 5]));
}
