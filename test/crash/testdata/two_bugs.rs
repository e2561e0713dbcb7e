// Two bugs that end in the same frames of the standard library.

#[inline(never)]
fn parse_header(at: usize) -> u8 {
    vec![1u8; 1][at]
}

#[inline(never)]
fn build_cache(at: usize) -> u8 {
    vec![2u8; 2][at]
}

fn main() {
    let count = std::env::args().count();
    let sum: u8 = (0..count).map(|i| if count == 1 { parse_header(i + 5) } else { build_cache(i + 5) }).sum();
    println!("{sum}");
}
