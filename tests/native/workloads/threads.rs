// Threads, hash maps, a caught panic and an exit status.
use std::collections::HashMap;
use std::thread::{spawn, JoinHandle};

fn tally(factor: u64) -> u64 {
    let mut sums: HashMap<u64, u64> = HashMap::new();
    for number in 0..200_000 {
        *sums.entry(number % 1000).or_insert(0) += number * factor;
    }
    sums[&7]
}

fn main() {
    let threads: Vec<JoinHandle<u64>> = (1..4).map(|factor| spawn(move || tally(factor))).collect();
    for thread in threads {
        println!("{}", thread.join().unwrap());
    }
    println!("{}", std::panic::catch_unwind(|| panic!("expected")).is_err());
    std::process::exit(5);
}
