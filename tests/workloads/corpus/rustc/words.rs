//! Counts the words of its input, with enough generics to keep a compiler busy.
use std::collections::{BTreeMap, HashMap};
use std::{io, sync::mpsc, thread};

fn main() {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().for_each(|line| sender.send(line.unwrap()).unwrap()));
    let mut counts: HashMap<String, usize> = HashMap::new();
    for line in receiver {
        for word in line.split_whitespace() {
            *counts.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    let mut by_count: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (word, count) in counts {
        by_count.entry(count).or_default().push(word);
    }
    by_count.values_mut().for_each(|words| words.sort());
    println!("{by_count:#?}");
}
