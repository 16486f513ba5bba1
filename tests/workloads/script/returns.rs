//! Calls that panic, and that catch the panic. It prints its own count of them, as
//! "NAME CALLS RETURNS SUM".
use std::panic;

#[no_mangle]
#[inline(never)]
pub fn t_panics(i: i32) -> i32 {
    if i % 3 == 0 {
        panic!("bad request");
    }
    i * 2
}

#[no_mangle]
#[inline(never)]
pub fn t_catches(i: i32) -> i32 {
    panic::catch_unwind(|| t_panics(i)).unwrap_or(-7)
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let calls = 29 + std::env::args().count() as i32;
    let results: Vec<i32> = (0..calls).map(t_catches).collect();
    let returned: Vec<i32> = results.iter().copied().filter(|&result| result != -7).collect();
    println!("t_catches {} {} {}", calls, calls, results.iter().sum::<i32>());
    println!("t_panics {} {} {}", calls, returned.len(), returned.iter().sum::<i32>());
}
