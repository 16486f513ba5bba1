// Calls functions with Rust's kinds of parameters. A parameter named vN has the value N.
use std::hint::black_box;

pub struct Order {
    flag: u8,
    id: u64,
    amounts: [i16; 3],
}

impl Order {
    #[inline(never)]
    pub fn pay(&self, minus1: i32, real: f64, text: &str, nothing: (), v2: u8) {
        black_box((self, minus1, real, text, nothing, v2));
        black_box((self.flag, self.id, self.amounts));
    }
}

#[inline(never)]
pub fn returns_large(v1: u64, v2: u64) -> [u64; 5] {
    black_box([v1, v2, 0, 0, 0])
}

#[inline(never)]
pub fn after_enum(v1: u64, maybe: Option<u64>, v2: u64) {
    black_box((v1, maybe, v2));
}

fn main() {
    let order = Order { flag: 1, id: 77, amounts: [1, -2, 3] };
    let owned = String::from(black_box("textual"));
    let text = black_box(&owned[..4]);
    black_box(&order).pay(black_box(-1), black_box(0.5), text, (), black_box(2));
    black_box(returns_large(black_box(1), black_box(2)));
    after_enum(black_box(1), black_box(Some(9)), black_box(2));
}
